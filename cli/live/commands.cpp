#include "commands.hpp"

#include "../failure.hpp"
#include "../program_files.hpp"
#include "../record/child.hpp"
#include "../record/output_claim.hpp"
#include "../record/program.hpp"
#include "recording/sinks/sink.hpp"
#include "target.hpp"

namespace fiberscope {
namespace {

void save(const std::string& bytes, pid_t target, OutputClaim& claim) {
  Profile profile = read_profile(bytes);
  replace_file(claim.path(), bytes + chunks_from_files(profile));
  claim.keep();
  Output out(stderr);
  out.print("fiberscope: wrote {}: {} of process {}\n", printable(claim.shown(claim.path())),
            format_duration(profile.duration_ns()), target);
  print_warnings(out, profile, "fiberscope: ");
  print_counts(out, profile, "fiberscope: ");
  out.finish();
}

}  // namespace

void run_program(const RunOptions& options) {
  if (options.program.empty()) {
    throw Failure(Failure::kUsage, "no program given: fiberscope run -- PROGRAM");
  }
  const std::string executable = find_preloadable_program(options.program.front());
  std::optional<Finder> finder;
  // Under `record` its request is kept: a process that is being recorded serves the socket too.
  if (std::getenv(RecordRequest::kVariable) == nullptr) {
    Libraries(options.alloc).preload_all();
    finder.emplace(options.switches);
    setenv(RecordRequest::kVariable, RecordRequest{.sample = false}.encode().c_str(), 1);
  }
  if (options.report_signal != 0) {
    preload(find_library(FIBERSCOPE_REPORT));
    setenv(RecordRequest::kReportVariable, std::to_string(options.report_signal).c_str(), 1);
  }
  throw_cannot_run(executable, become_program(executable, options.program));
}

void record_live(pid_t pid, std::optional<std::uint64_t> duration_ns,
                 const RecordOptions& options) {
  if (!options.program.empty()) throw Failure(Failure::kUsage, "give --pid or a program, not both");
  if (options.settings.has_ring() || options.settings.roll_ns != 0) {
    throw Failure(Failure::kUsage,
                  "a ring and rolling files are kept by the program, and cannot be had with --pid");
  }
  check_settings(options.settings);
  const pid_t target = find_target(pid);
  OutputClaim claim(options.path);
  Output out(stderr);
  if (!duration_ns) out.print("fiberscope: recording process {}; Ctrl-C ends it\n", target);
  out.finish();

  const control::Request request{options.settings,
                                 std::chrono::nanoseconds(duration_ns.value_or(INT64_MAX))};
  const std::string bytes = control::ask(target, request, catch_interrupts());
  save(bytes, target, claim);
}

void save_snapshot(pid_t pid, const std::string& path) {
  const pid_t target = find_target(pid);
  OutputClaim claim(path);
  save(control::command(target, control::Kind::kSnapshot), target, claim);
}

void set_paused(pid_t pid, bool paused) {
  control::command(find_target(pid), paused ? control::Kind::kPause : control::Kind::kResume);
}

void show_live(pid_t pid, const Source& source, const Printer& print) {
  if (!source.paths.empty()) throw Failure(Failure::kUsage, "give --pid or a file, not both");
  Profile profile = read_profile(take_snapshot(pid));
  consult_files(profile, source.symbols);
  Output out(stdout);
  print(out, Selection(profile, source.filter));
  out.finish();
}

}  // namespace fiberscope
