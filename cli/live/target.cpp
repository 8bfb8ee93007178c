#include "target.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "../program_files.hpp"
#include "base/proc_files.hpp"
#include "recording/sinks/sink.hpp"

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

std::vector<pid_t> children_of(pid_t wanted) {
  std::vector<pid_t> children;
  for (const pid_t pid : all_processes()) {
    const auto stat = read_process_stat(process_folder(pid));
    if (stat && stat->parent == wanted) children.push_back(pid);
  }
  return children;
}

// By a signal or a debugger, and with it the thread that would answer.
bool is_stopped(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\t")) return line.find_first_of("Tt", 7) == 7;
  }
  return false;
}

}  // namespace

LiveTarget find_target(pid_t pid) {
  if (pid <= 0 || !fs::exists(fmt::format("/proc/{}", pid))) {
    throw UserError(fmt::format("there is no process {}", pid));
  }
  if (!is_stopped(pid) && control::is_listening(pid)) return {pid, true};
  if (!run_same_program(pid, getpid())) return {pid, false};
  for (const pid_t child : children_of(pid)) {
    if (control::is_listening(child)) return {child, !is_stopped(child)};
  }
  throw UserError(fmt::format(
      "process {} is fiberscope itself, and runs no program that answers. If it has only just "
      "started one, try again",
      pid));
}

pid_t find_prepared_target(pid_t pid) {
  const LiveTarget target = find_target(pid);
  if (target.answers || control::is_listening(target.pid)) return target.pid;
  throw UserError(fmt::format(
      "process {} has no fiberscope in it. Start it with `fiberscope run -- PROGRAM`, or link the "
      "library and call fiberscope_serve(). If it has done so in a container, run this command as "
      "its user or as root",
      pid));
}

inspect::Inspection answer_of(pid_t pid, std::string recording) {
  inspect::Inspection taken{.recording = std::move(recording), .pid = pid};
  const std::string process = fmt::format("/proc/{}", pid);
  std::error_code hidden;
  const fs::path mounts = fs::read_symlink(process + "/ns/mnt", hidden);
  if (!hidden && mounts != fs::read_symlink("/proc/self/ns/mnt", hidden))
    taken.root = process + "/root";
  return taken;
}

inspect::Inspection take_moment(LiveTarget target) {
  if (!target.answers) return inspect::inspect_process(target.pid);
  return answer_of(target.pid,
                   control::ask(target.pid, {.settings = {.all_tasks = true, .markers = false}}));
}

LiveRecorder::LiveRecorder(LiveTarget target) : target_(target) {
  if (!target.answers) sampler_.emplace(target.pid);
}

inspect::Inspection LiveRecorder::record(const control::Request& request,
                                         const std::function<bool()>& is_interrupted) {
  if (sampler_) return sampler_->record(request.settings, request.duration, is_interrupted);
  return answer_of(target_.pid, control::ask(target_.pid, request, is_interrupted));
}

bool LiveRecorder::has_ended() const {
  return sampler_ ? sampler_->is_gone() : !control::is_listening(target_.pid);
}

Profile read_with_names(const inspect::Inspection& taken, SymbolOptions symbols) {
  Profile profile = read_profile(taken.recording);
  std::ranges::copy(taken.notes, std::back_inserter(profile.symbols.notes));
  symbols.module_files = taken.module_files;
  symbols.root = taken.root;
  symbols.pid = static_cast<std::uint32_t>(taken.pid);
  consult_files(profile, symbols);
  return profile;
}

void save_recording(const inspect::Inspection& taken, const Profile& profile, OutputClaim& claim) {
  replace_file(claim.path(), taken.recording + encode_symbols(profile.symbols) +
                                 encode_verdicts(profile.suspects));
  claim.keep();
}

std::function<bool()> catch_interrupts() {
  static volatile std::sig_atomic_t interrupted = 0;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  return [] { return interrupted != 0; };
}

}  // namespace fiberscope
