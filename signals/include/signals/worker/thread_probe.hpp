// What the kernel tells about another thread of this process, without disturbing it. Runs on the
// listener, but for read_cpu_ns(), which is async-signal-safe.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <span>
#include <string>

#include "signals/worker/time_ledger.hpp"

namespace fiberscope {

// Nothing once the thread is gone.
std::optional<std::uint64_t> read_cpu_ns(clockid_t clock) noexcept;

// Of two readings of such a clock. Zero if they are out of order.
inline std::chrono::nanoseconds time_between(std::uint64_t from_ns, std::uint64_t to_ns) {
  return std::chrono::nanoseconds(to_ns - std::min(from_ns, to_ns));
}

// Its first 4 KiB, or nothing. Streams would call the program's allocator.
std::string read_small_file(const std::string& path);

// One of a thread's files in /proc. It stays open if a descriptor can be spared, which is faster,
// and still works after the program has changed its user or its root.
class ThreadFile {
 public:
  ThreadFile(pid_t tid, const char* name) : tid_(tid), name_(name) {}
  ThreadFile(const ThreadFile&) = delete;
  ThreadFile& operator=(const ThreadFile&) = delete;
  ~ThreadFile() { release(); }

  // Empty if it cannot be read.
  std::string_view read(std::span<char> room);
  void release();

 private:
  pid_t tid_;
  const char* name_;
  int descriptor_ = -1;
};

class ThreadProbe {
 public:
  explicit ThreadProbe(pid_t tid) : tid_(tid) {}

  // Zero registers: it is blocked, but the kernel will not say where, as after a change of user.
  struct Blocked {
    std::uintptr_t sp = 0;
    std::uintptr_t pc = 0;
    bool may_await_work = false;  // In a call that watches many descriptors, or on a futex.
    std::uintptr_t mutex = 0;     // If it waits as it would for a pthread mutex.
  };
  struct Whereabouts {
    bool is_known = false;
    std::optional<Blocked> blocked;  // Nothing if it is running or waiting for a core.
  };
  Whereabouts whereabouts();
  // Whether whereabouts() has ever found it so.
  [[nodiscard]] bool has_waited_in_io_uring() const { return has_waited_in_io_uring_; }
  KernelTimes times(std::uint64_t cpu_ns);
  [[nodiscard]] bool blocks_signal(int signal) const;
  [[nodiscard]] std::optional<std::string> name() const;
  void release_descriptors();

 private:
  pid_t tid_;
  bool has_waited_in_io_uring_ = false;
  ThreadFile syscall_{tid_, "syscall"};
  ThreadFile schedstat_{tid_, "schedstat"};
};

}  // namespace fiberscope
