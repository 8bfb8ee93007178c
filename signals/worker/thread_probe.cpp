#include "signals/worker/thread_probe.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "signals/confinement.hpp"
#include "stackwalk/locks.hpp"

namespace fiberscope {
namespace {

std::string path_of(pid_t tid, const char* name) {
  return "/proc/self/task/" + std::to_string(tid) + "/" + name;
}

std::uint64_t leading_number(std::string_view text, int base) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

std::uint64_t take_last_number(std::string_view& text, int base) {
  const std::size_t space = text.rfind(' ');
  const std::uint64_t value = leading_number(text.substr(space + 1), base);
  text = text.substr(0, space);
  return value;
}

// What follows a label at the start of a line of a status file.
std::string_view status_field(std::string_view status, std::string_view label) {
  const std::size_t start = status.find(label);
  return start == std::string_view::npos ? std::string_view{} : status.substr(start + label.size());
}

// The calls behind the functions that is_wait_for_work() in loop_frames.cpp knows by name.
bool is_call_for_work(std::uint64_t number) {
  constexpr std::array kCalls = {
      SYS_futex,      SYS_ppoll, SYS_pselect6, SYS_io_uring_enter, SYS_epoll_pwait,
#ifdef SYS_poll
      SYS_epoll_wait, SYS_poll,  SYS_select,
#endif
  };
  return std::ranges::count(kCalls, number) != 0;
}

}  // namespace

std::optional<std::uint64_t> read_cpu_ns(clockid_t clock) noexcept {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

std::string read_small_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::array<char, 4096> text;
  const ssize_t size = pread(descriptor, text.data(), text.size(), 0);
  close(descriptor);
  return {text.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
}

std::string_view ThreadFile::read(std::span<char> room) {
  const int file =
      descriptor_ >= 0 ? descriptor_ : open(path_of(tid_, name_).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = pread(file, room.data(), room.size(), 0);
  if (descriptor_ < 0 && confinement::take_descriptor(confinement::Use::kThreadFile)) {
    descriptor_ = file;
  }
  if (descriptor_ < 0) close(file);
  return {room.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
}

void ThreadFile::release() {
  if (descriptor_ < 0) return;
  close(std::exchange(descriptor_, -1));
  confinement::return_descriptor(confinement::Use::kThreadFile);
}

ThreadProbe::Whereabouts ThreadProbe::whereabouts() {
  // "running", or the call's number and arguments followed by the stack pointer and the pc.
  std::array<char, 256> room;
  std::string_view line = syscall_.read(room);
  if (line.empty()) {
    const std::string status = read_small_file(path_of(tid_, "status"));
    const bool asleep = status_field(status, "\nState:\t").find_first_of("SD") == 0;
    return {!status.empty(), asleep ? std::optional(Blocked{}) : std::nullopt};
  }
  if (line.starts_with("running")) return {true, std::nullopt};
  const std::uint64_t call = leading_number(line, 10);
  has_waited_in_io_uring_ |= call == SYS_io_uring_enter;
  Blocked blocked{.may_await_work = is_call_for_work(call)};
  blocked.pc = take_last_number(line, 16);
  blocked.sp = take_last_number(line, 16);
  if (call == SYS_futex) {
    std::array<std::uint64_t, 6> arguments{};
    for (auto one = arguments.rbegin(); one != arguments.rend(); ++one)
      *one = take_last_number(line, 16);
    if (is_mutex_wait(arguments[1], arguments[2])) blocked.mutex = arguments[0];
  }
  return {true, blocked};
}

KernelTimes ThreadProbe::times(std::uint64_t cpu_ns) {
  // The time on a core as of the last tick, the time spent waiting for one, and how often it got
  // one.
  std::array<char, 80> room;
  std::string_view line = schedstat_.read(room);
  const std::uint64_t timeslices = take_last_number(line, 10);
  // A kernel that keeps no such totals gives zeros.
  if (timeslices == 0) return {cpu_ns, std::nullopt};
  return {cpu_ns, take_last_number(line, 10), timeslices};
}

bool ThreadProbe::blocks_signal(int signal) const {
  const std::string status = read_small_file(path_of(tid_, "status"));
  const std::uint64_t mask = leading_number(status_field(status, "\nSigBlk:\t"), 16);
  // While our own handler runs, even the two signals that the C library keeps open are blocked.
  constexpr std::uint64_t kLibrarySignals = std::uint64_t{3} << 31;
  return (mask >> (signal - 1) & 1U) != 0 && (mask & kLibrarySignals) != kLibrarySignals;
}

std::optional<std::string> ThreadProbe::name() const {
  std::string name = read_small_file(path_of(tid_, "comm"));
  if (name.empty()) return std::nullopt;
  name.pop_back();
  return name;
}

void ThreadProbe::release_descriptors() {
  syscall_.release();
  schedstat_.release();
}

}  // namespace fiberscope
