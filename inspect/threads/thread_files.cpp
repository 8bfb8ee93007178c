#include "thread_files.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <sys/syscall.h>

#include <charconv>
#include <sstream>

namespace fiberscope::inspect {
namespace {

// Takes the last number off a line.
std::uint64_t take_last(std::string_view& line, int base) {
  const std::size_t space = line.rfind(' ');
  std::string_view word = line.substr(space + 1);
  if (word.starts_with("0x")) word.remove_prefix(2);
  line = line.substr(0, space);
  std::uint64_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value, base);
  return value;
}

}  // namespace

ThreadFiles::ThreadFiles(const LiveProcess& process, pid_t tid)
    : process_(process),
      tid_(tid),
      folder_(fmt::format("/proc/{}/task/{}/", process.identity().pid, tid)),
      syscall_(folder_ + "syscall"),
      schedstat_(folder_ + "schedstat") {}

std::optional<ThreadFiles::Times> ThreadFiles::times() const {
  if (!schedstat_) return syscall_ ? std::optional(Times{}) : std::nullopt;
  std::array<char, 80> room;
  std::string_view line(room.data(), schedstat_.read_at(0, room.data(), room.size()));
  if (line.empty()) return std::nullopt;
  Times times;
  times.timeslices = take_last(line, 10);
  times.queued_ns = take_last(line, 10);
  times.cpu_ns = take_last(line, 10);
  return times;
}

ThreadFiles::Doing ThreadFiles::doing(Registers& registers) const {
  // "running", or the call's number and arguments followed by the stack pointer and the pc.
  std::array<char, 256> room;
  std::string_view line(room.data(), syscall_.read_at(0, room.data(), room.size()));
  if (line.starts_with("running")) return Doing::kRunning;
  registers = {.pc = take_last(line, 16), .sp = take_last(line, 16), .interrupted = true};
  std::array<std::uint64_t, 6> arguments{};
  for (auto one = arguments.rbegin(); one != arguments.rend(); ++one) *one = take_last(line, 16);
  for (std::size_t index = 0; index < own_abi().call_arguments.size(); ++index) {
    registers.others.at(own_abi().call_arguments.at(index)) = arguments.at(index);
  }
  // A thread that has exited, and has not been waited for, has zeros there.
  return registers.sp != 0 ? Doing::kAsleep : Doing::kGone;
}

bool ThreadFiles::seems_busy_in_kernel() const {
  const std::string stat = read_proc_file(folder_ + "stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  constexpr int kFieldsBeforeTimes = 11;
  std::string skipped;
  for (int count = 0; count < kFieldsBeforeTimes; ++count) fields >> skipped;
  std::uint64_t user = 0;
  std::uint64_t system = 0;
  fields >> user >> system;
  const std::uint64_t more_user = user - std::exchange(user_ticks_, user);
  const std::uint64_t more_system = system - std::exchange(system_ticks_, system);
  if (more_user + more_system != 0) is_busy_in_kernel_ = more_system > 4 * more_user;
  return is_busy_in_kernel_;
}

ThreadState ThreadFiles::state() const {
  ThreadState state{tid_, read_proc_file(folder_ + "comm")};
  if (!state.name.empty()) state.name.pop_back();
  const std::string status = read_proc_file(folder_ + "status");
  std::string_view ids = status_field(status, "NSpid");
  ids.remove_prefix(ids.rfind('\t') + 1);
  state.own_tid = static_cast<pid_t>(take_last(ids, 10));
  if (tid_ == process_.identity().pid) {
    state.anchor = process_.identity().aux(AT_RANDOM);
  } else {
    // The C library keeps the head of this list in the thread's descriptor, on top of its stack.
    std::size_t size = 0;
    syscall(SYS_get_robust_list, tid_, &state.anchor, &size);
  }
  return state;
}

pid_t ThreadFiles::tracer() const {
  const std::string status = read_proc_file(folder_ + "status");
  std::string_view field = status_field(status, "TracerPid");
  return static_cast<pid_t>(take_last(field, 10));
}

}  // namespace fiberscope::inspect
