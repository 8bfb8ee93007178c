#include "run_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "../program_files.hpp"
#include "output_claim.hpp"

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

// A process that ends sooner and made no fiber is taken for a script's helper.
constexpr std::uint64_t kBriefNs = 100'000'000;

bool belongs_to_run(const fs::directory_entry& entry, std::uint64_t run) {
  std::error_code ignored;
  if (!entry.is_regular_file(ignored)) return false;
  std::string header(kHeaderBytes, '\0');
  std::ifstream(entry.path(), std::ios::binary).read(header.data(), kHeaderBytes);
  try {
    return decode_header(header).run == run;
  } catch (const UserError&) {
    return false;
  }
}

std::vector<std::string> paths_of_run(const fs::path& path, std::uint64_t run) {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(path.parent_path(), ignored)) {
    if (entry.path().native().starts_with(path.native()) && belongs_to_run(entry, run)) {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

RunFile describe(const std::string& path, const Profile& profile) {
  RunFile file{.path = path,
               .pid = profile.header.pid,
               .command = fmt::format("{}", fmt::join(profile.run.command, " ")),
               .fibers = profile.status.fibers,
               .duration_ns = profile.duration_ns(),
               .finished = profile.finished()};
  for (const Sample& sample : profile.samples) {
    if (sample.state == SampleState::kRunning && !sample.dropped())
      file.running_ns += sample.weight_ns;
  }
  return file;
}

bool is_trivial(const RunFile& file) { return file.fibers == 0 && file.duration_ns < kBriefNs; }

// Nothing if the file was removed.
std::optional<RunFile> finish_file(const std::string& path, const std::string& main_path,
                                   const Outcome& outcome, const SymbolOptions& symbols) {
  const bool still_written = is_being_written(path);
  Profile profile = read_profile_file(path);
  RunFile file = describe(path, profile);
  file.still_written = still_written;
  if (still_written) return file;
  const bool replaced_by_exec = path.find('-', main_path.size()) != std::string::npos;
  std::error_code ignored;
  if (replaced_by_exec && is_trivial(file) && fs::remove(path, ignored)) return std::nullopt;

  // If this cannot be written, readers skip the torn chunk and look the names up themselves.
  std::ofstream tail(path, std::ios::binary | std::ios::app);
  const auto signal = outcome.fatal_signals.find(static_cast<pid_t>(file.pid));
  if (signal != outcome.fatal_signals.end() && !file.finished && !replaced_by_exec) {
    tail << encode_ending(signal->second);
  }
  tail << chunks_from_files(profile, symbols);
  return file;
}

// A wrapper script, or the parent of a daemon, is not what the user meant to profile.
bool stands_in_front_of(const RunFile& first, const RunFile& other) {
  if (first.fibers != 0 || (first.command == other.command && !is_trivial(first))) return false;
  // The other has fibers, or ran ten times as long and for more than a few ticks.
  return other.fibers != 0 || other.running_ns > 10 * first.running_ns + kBriefNs / 10;
}

void move(RunFile& file, const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) fs::rename(file.path, path, error);
  if (!error && !fs::exists(file.path, error)) file.path = path;
}

}  // namespace

std::vector<RunFile> finish_run_files(const std::string& path, std::uint64_t run,
                                      const Outcome& outcome, const SymbolOptions& symbols) {
  std::vector<RunFile> files;
  for (const std::string& found : paths_of_run(path, run)) {
    if (found.find_first_not_of(".-0123456789", path.size()) != std::string::npos) continue;
    if (auto file = finish_file(found, path, outcome, symbols)) files.push_back(std::move(*file));
  }
  const bool has_first = !files.empty() && files.front().path == path;
  const auto best = std::ranges::max_element(
      files.begin() + (has_first ? 1 : 0), files.end(), {},
      [](const RunFile& file) { return std::pair(file.fibers != 0, file.running_ns); });
  if (best != files.end() && (!has_first || stands_in_front_of(files.front(), *best))) {
    if (has_first) move(files.front(), fmt::format("{}.{}", path, files.front().pid));
    move(*best, path);
    std::iter_swap(files.begin(), best);
  }
  return files;
}

std::vector<std::string> finish_dated_files(const std::string& path, std::uint64_t run,
                                            std::string_view kind, const SymbolOptions& symbols) {
  std::vector<std::string> paths = paths_of_run(path, run);
  std::erase_if(paths, [&](const std::string& found) {
    if (found.find(kind, path.size()) == std::string::npos || !found.ends_with('Z')) return true;
    try {
      Profile profile = read_profile_file(found);
      // Not created, if a daemon has removed it meanwhile.
      std::fstream(found, std::ios::binary | std::ios::in | std::ios::out | std::ios::ate)
          << chunks_from_files(profile, symbols);
      return false;
    } catch (const UserError&) {
      return true;
    }
  });
  return paths;
}

}  // namespace fiberscope
