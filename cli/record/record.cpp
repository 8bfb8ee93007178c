#include "record.hpp"

#include <algorithm>
#include <filesystem>
#include <random>

#include "../failure.hpp"
#include "analysis/blind_spots.hpp"
#include "analysis/reports.hpp"
#include "child.hpp"
#include "output_claim.hpp"
#include "program.hpp"
#include "recording/sinks/retention.hpp"
#include "run_files.hpp"

namespace fiberscope {
namespace {

constexpr std::string_view kPrefix = "fiberscope: ";

void check_request(const RecordOptions& options) {
  if (options.program.empty()) {
    throw Failure(Failure::kUsage, "no program given: fiberscope record -- PROGRAM");
  }
  check_settings(options.settings);
  const char* outer = std::getenv(RecordRequest::kVariable);
  if (outer != nullptr && RecordRequest::decode(outer).sample) {
    throw UserError(
        "another `fiberscope record` is profiling this process; one session runs at a time");
  }
}

void say(Output& out, const std::string& text) { out.print("{}{}\n", kPrefix, printable(text)); }

void list_others(Output& out, const std::vector<RunFile>& files, const OutputClaim& claim) {
  // A build can start thousands of processes, each with a file.
  constexpr std::size_t kMostListed = 20;
  for (const RunFile& file : std::span(files).subspan(1, std::min(files.size() - 1, kMostListed))) {
    say(out, fmt::format("{} {}: process {}, {}", file.still_written ? "still writing" : "wrote",
                         claim.shown(file.path), file.pid, fit(file.command, 80)));
  }
  if (files.size() - 1 > kMostListed) {
    say(out, fmt::format("and {} named {}.PID",
                         format_count(files.size() - 1 - kMostListed, "more file"),
                         claim.shown(claim.path())));
  }
}

void list_dated_files(const OutputClaim& claim, std::uint64_t run, const SymbolOptions& symbols) {
  Output out(stderr);
  for (const auto& [kind, what] :
       {std::pair(DatedFiles::kPart, "earlier file"), std::pair(DatedFiles::kStall, "snapshot")}) {
    const std::vector<std::string> paths = finish_dated_files(claim.path(), run, kind, symbols);
    if (paths.empty()) continue;
    say(out, fmt::format("kept {}, the last of them {}", format_count(paths.size(), what),
                         claim.shown(paths.back())));
  }
  out.finish();
}

void give_advice(Output& out, const Profile& profile, const ThreadMask& threads) {
  if (profile.run.alloc_interval != 0 && profile.allocations.empty()) {
    say(out, fmt::format("no allocation was sampled. Either the program allocated much less than "
                         "--alloc-interval ({}), or its allocator is linked statically",
                         format_bytes(profile.run.alloc_interval)));
  }
  const auto chosen = [&](const auto& entry) {
    return threads.contains(entry.first, entry.second.name);
  };
  if (!profile.workers.empty() && std::ranges::none_of(profile.workers, chosen)) {
    say(out, fmt::format("--threads {} matched no worker; the program had {}, from id 0",
                         threads.text(), format_count(profile.workers.size(), "worker")));
  }
}

void sum_up(const std::vector<RunFile>& files, const OutputClaim& claim,
            const RecordOptions& options, const Outcome& outcome) {
  const RunFile& main = files.front();
  Output out(stderr);
  list_others(out, files, claim);
  const Profile profile = read_profile_file(main.path);
  give_advice(out, profile, options.settings.threads);
  if (main.still_written) {
    say(out, fmt::format("process {} is still running, and goes on writing {}", main.pid,
                         claim.shown(main.path)));
  } else {
    say(out, fmt::format("wrote {} ({}): {} of process {}, {}", claim.shown(main.path),
                         format_bytes(profile.file_bytes), format_duration(profile.duration_ns()),
                         main.pid, fit(main.command, 80)));
    // The fibers may be in another process, which has been named already.
    const bool may_be_elsewhere =
        !outcome.missed.empty() || std::ranges::any_of(files, [](const RunFile& file) {
          return file.fibers != 0 || file.still_written;
        });
    for (const std::string& warning : warnings_about(profile)) {
      if (may_be_elsewhere && warning.starts_with(kNoFiberSeen)) continue;
      out.print("{}{}\n", kPrefix, out.styled(Style::kWarning, printable(warning)));
    }
  }
  print_counts(out, profile, kPrefix);
  out.finish();
}

}  // namespace

void check_settings(const Settings& settings) try {
  check(settings);
} catch (const UserError& error) {
  throw Failure(Failure::kUsage, error.what());
}

int record(const RecordOptions& options) {
  check_request(options);
  const std::string executable = find_preloadable_program(options.program.front());
  const Libraries libraries(options.settings.alloc_interval != 0);
  OutputClaim claim(options.path);
  RecordRequest request{.settings = options.settings, .path = claim.path()};
  std::random_device random;
  request.settings.run = std::uint64_t{random()} << 32 | random();

  std::error_code no_temp_folder;
  const bool is_long_run = options.settings.has_ring() || options.settings.roll_ns != 0;
  const Finder finder(
      options.switches, is_long_run,
      {"/", ".", executable, "/tmp", std::filesystem::temp_directory_path(no_temp_folder)});
  const Outcome outcome = run_child(executable, options.program, libraries, request);
  // From here on, nothing that goes wrong may hide how the program ended.
  try {
    for (const std::string& line : explain(outcome.missed)) {
      std::fprintf(stderr, "fiberscope: %s\n", printable(line).c_str());
    }
    const SymbolOptions symbols{.spare_files = finder.kept_files()};
    const std::vector<RunFile> files =
        finish_run_files(claim.path(), request.settings.run, outcome, symbols);
    list_dated_files(claim, request.settings.run, symbols);
    if (files.empty() && !outcome.missed.empty()) throw UserError("no recording was written");
    if (files.empty()) {
      throw UserError(
          "no recording was written. Either the disk is full, or the library was not loaded: the "
          "program may have failed to start, or be a wrapper of one that is static or setuid");
    }
    claim.keep();
    sum_up(files, claim, options, outcome);
    return outcome.status;
  } catch (const UserError& error) {
    std::fprintf(stderr, "fiberscope: %s\n", printable(error.what()).c_str());
    return outcome.status != 0 ? outcome.status : Failure::kGeneral;
  }
}

}  // namespace fiberscope
