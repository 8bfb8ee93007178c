#include "child.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "../failure.hpp"
#include "program.hpp"
#include "recording/switch_plan.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void add_to_variable(const char* name, const std::string& item, bool first = false) {
  const char* before = std::getenv(name);
  std::string value = item;
  if (before != nullptr && *before != '\0')
    value = first ? item + ":" + before : before + (":" + item);
  setenv(name, value.c_str(), 1);
}

// The signals that we wait for instead of dying from, and how things were before.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
      sigaddset(&held_, signal);
    }
    // They stay blocked to the end: a second Ctrl-C must not cost the recording its symbols.
    sigprocmask(SIG_BLOCK, &held_, &mask_before_);
    on_child_before_ = std::signal(SIGCHLD, SIG_DFL);
    on_pipe_before_ = std::signal(SIGPIPE, SIG_IGN);
    on_size_before_ = std::signal(SIGXFSZ, SIG_IGN);
  }

  void restore() const {
    std::ignore = std::signal(SIGCHLD, on_child_before_);
    std::ignore = std::signal(SIGPIPE, on_pipe_before_);
    std::ignore = std::signal(SIGXFSZ, on_size_before_);
    sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
  }

  // The signal's number is zero if none came in time.
  [[nodiscard]] siginfo_t wait(Clock::duration limit) const {
    const timespec time{limit / 1s, (limit % 1s).count()};
    siginfo_t info{};
    return sigtimedwait(&held_, &info, &time) > 0 ? info : siginfo_t{};
  }

 private:
  sigset_t held_{};
  sigset_t mask_before_{};
  sighandler_t on_child_before_;
  sighandler_t on_pipe_before_;
  sighandler_t on_size_before_;
};

// Returns whether any child is left.
bool reap(Outcome& outcome, bool& program_ended) {
  for (;;) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid <= 0) return pid == 0;
    if (WIFSIGNALED(status)) outcome.fatal_signals[pid] = WTERMSIG(status);
    if (pid != outcome.pid) continue;
    outcome.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    program_ended = true;
  }
}

// The terminal sends its signals to the program as well as to us, unless it has left our group.
bool must_pass_on(const siginfo_t& info, pid_t program) {
  if (info.si_signo == 0 || info.si_signo == SIGCHLD) return false;
  if (info.si_code != SI_KERNEL) return info.si_pid != program;
  // A hangup goes to the leader of the session alone.
  return getpgid(program) != getpgrp() || (info.si_signo == SIGHUP && getsid(0) == getpid());
}

Outcome wait_for(pid_t pid, const HeldSignals& signals) {
  Outcome outcome{.pid = pid};
  bool ended = false;
  MissedProcessWatch watch;
  while (reap(outcome, ended) && !ended) {
    const siginfo_t info = signals.wait(watch.look_if_due());
    if (must_pass_on(info, pid)) kill(pid, info.si_signo);
  }
  // A daemon gets the time to begin its file, but is not waited for: its starter would hang too.
  const Clock::time_point deadline = Clock::now() + 1s;
  for (auto now = Clock::now(); now < deadline && reap(outcome, ended); now = Clock::now()) {
    std::ignore = signals.wait(std::min(deadline - now, watch.look_if_due()));
  }
  outcome.missed = watch.missed();
  return outcome;
}

// The first perf event on a system takes the kernel over 10 ms to prepare for. This one is never
// enabled or closed, and spares the listener that wait in the middle of the recording.
void prepare_perf_events() {
  if (finder::seccomp_filters() != 0) return;  // A filter may kill for the call.
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.size = sizeof event;
  event.config = PERF_COUNT_SW_DUMMY;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

}  // namespace

void preload(const std::filesystem::path& library, bool first) {
  // A space separates the items of LD_PRELOAD, but not those of LD_LIBRARY_PATH.
  const bool has_space = library.native().find(' ') != std::string::npos;
  if (has_space) add_to_variable("LD_LIBRARY_PATH", library.parent_path());
  add_to_variable("LD_PRELOAD", has_space ? library.filename() : library, first);
  // AddressSanitizer otherwise refuses to start behind another library.
  add_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
}

int become_program(const std::string& executable, std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execvp(executable.c_str(), pointers.data());
  return errno;
}

void throw_cannot_run(const std::string& executable, int error) {
  // The program was found a moment ago, so what is missing is its interpreter or loader.
  if (error == ENOENT) {
    throw Failure(Failure::kNotFound, "cannot run " + executable + ": its interpreter is missing");
  }
  throw Failure(Failure::kCannotRun, "cannot run " + executable + ": " + errno_text(error));
}

Libraries::Libraries(bool with_alloc)
    : profiler_(find_library(FIBERSCOPE_PRELOAD)),
      alloc_(with_alloc ? find_library(FIBERSCOPE_ALLOC) : "") {}

void Libraries::preload_all() const {
  preload(profiler_);
  // Ours goes first, since an allocator that the user preloads would pass no call on to it.
  if (!alloc_.empty()) preload(alloc_, true);
}

Outcome run_child(const std::string& executable, const std::vector<std::string>& arguments,
                  const Libraries& libraries, RecordRequest request) {
  const HeldSignals signals;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (!request.settings.capture_timer) prepare_perf_events();
  std::array<int, 2> error_pipe{};
  const pid_t pid = pipe2(error_pipe.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid < 0) throw UserError("cannot start " + executable + ": " + errno_text());
  if (pid == 0) {
    request.first_pid = getpid();
    libraries.preload_all();
    setenv(RecordRequest::kVariable, request.encode().c_str(), 1);
    signals.restore();
    const int error = become_program(executable, arguments);
    std::ignore = write(error_pipe[1], &error, sizeof error);
    _exit(Failure::kCannotRun);
  }
  close(error_pipe[1]);
  int error = 0;
  const bool failed = read(error_pipe[0], &error, sizeof error) > 0;
  close(error_pipe[0]);
  if (!failed) return wait_for(pid, signals);
  waitpid(pid, nullptr, 0);
  throw_cannot_run(executable, error);
}

}  // namespace fiberscope
