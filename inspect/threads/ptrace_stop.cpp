#include "ptrace_stop.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <thread>

namespace fiberscope::inspect {
namespace {

using Clock = std::chrono::steady_clock;

// A thread stops only once it has a core, and has left the kernel.
constexpr std::chrono::milliseconds kLongestWait{250};
constexpr std::size_t kCopiedBytes = 64 << 10;

class Tracer {
 public:
  Tracer(const LiveProcess& process, pid_t tid, const ThreadFiles& files)
      : process_(process), tid_(tid), files_(files) {}

  // Only a stopped thread can be detached, but the end of its tracer frees any. So this must be all
  // that the calling thread does.
  void run() {
    if (ptrace(PTRACE_SEIZE, tid_, 0, 0) != 0) {
      if (errno != ESRCH) result.outcome = PtraceStop::kRefused;
      return;
    }
    if (Registers ignored; files_.doing(ignored) != ThreadFiles::Doing::kRunning) return;
    sample.time = Clock::now();
    if (ptrace(PTRACE_INTERRUPT, tid_, 0, 0) != 0) return;
    const auto stop = await_stop();
    if (!stop) return;
    std::array<std::uint64_t, 34> words{};
    const std::span status = std::span(words).first(own_abi().status_words);
    iovec room{status.data(), status.size_bytes()};
    if (ptrace(PTRACE_GETREGSET, tid_, NT_PRSTATUS, &room) != 0) return;
    const bool is_our_stop = *stop == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
    if (is_our_stop && own_abi().restart_interrupted_call(status)) {
      ptrace(PTRACE_SETREGSET, tid_, NT_PRSTATUS, &room);
    }
    sample.registers = own_abi().registers_of_status(status);
    const std::size_t size = process_.read(sample.registers.sp, bytes_.data(), bytes_.size());
    // A signal that came first stopped the thread on its way to the handler, and is passed on.
    ptrace(PTRACE_DETACH, tid_, 0, *stop >> 8 == 0 ? *stop : 0);
    sample.memory = {sample.registers.sp, std::span(bytes_).first(size), true};
    result = {PtraceStop::kTaken, Clock::now() - last_seen_running_};
  }

  PtraceStop result;
  RunningStack sample;

 private:
  // The stop is left unclaimed, so that its signal is not lost if this process dies.
  std::optional<int> await_stop() {
    for (last_seen_running_ = sample.time; last_seen_running_ - sample.time < kLongestWait;) {
      const Clock::time_point now = Clock::now();
      siginfo_t info{};
      if (waitid(P_PID, static_cast<id_t>(tid_), &info,
                 WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
        break;
      }
      if (info.si_pid != 0) {
        return info.si_code == CLD_TRAPPED ? std::optional(info.si_status) : std::nullopt;
      }
      last_seen_running_ = now;
      // A thread on another core stops within microseconds. Any other may need this core.
      if (now - sample.time > std::chrono::microseconds(30)) usleep(20);
    }
    return std::nullopt;
  }

  const LiveProcess& process_;
  pid_t tid_;
  const ThreadFiles& files_;
  Clock::time_point last_seen_running_;
  std::vector<std::byte> bytes_{kCopiedBytes};
};

}  // namespace

PtraceStop stop_and_copy(const LiveProcess& process, pid_t tid, const ThreadFiles& files,
                         const TakeStack& take) {
  if (files.seems_busy_in_kernel()) return {};
  Tracer tracer(process, tid, files);
  // Ctrl-Z must not stop this process while it holds the thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread([&] { tracer.run(); }).join();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (tracer.result.outcome == PtraceStop::kTaken) take(tracer.sample);
  return tracer.result;
}

std::string explain_refusal(pid_t pid, const ThreadFiles& files) {
  const std::string perf = "allow perf events (kernel.perf_event_paranoid, or CAP_PERFMON)";
  if (const pid_t tracer = files.tracer(); tracer != 0) {
    return fmt::format("process {} is already traced, by process {}. Detach that, or {}", pid,
                       tracer, perf);
  }
  return fmt::format(
      "no permission to sample the running threads of process {}. Allow ptrace (CAP_SYS_PTRACE, "
      "and "
      "the seccomp profile), or {}",
      pid, perf);
}

}  // namespace fiberscope::inspect
