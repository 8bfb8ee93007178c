// What the kernel tells about another thread of this process, without disturbing it. Runs on the
// listener.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace fiberscope {

// Nothing once the thread is gone.
std::optional<std::uint64_t> read_cpu_ns(clockid_t clock) noexcept;

// Its first 4 KiB, or nothing. Streams would call the program's allocator.
std::string read_small_file(const std::string& path);

class ThreadProbe {
 public:
  // Descriptors are kept open only where the program cannot see them.
  ThreadProbe(pid_t tid, bool keep_descriptor) : tid_(tid), keep_descriptor_(keep_descriptor) {}
  ThreadProbe(const ThreadProbe&) = delete;
  ThreadProbe& operator=(const ThreadProbe&) = delete;
  ~ThreadProbe();

  // Zero registers: it is blocked, but the kernel will not say where, as after a change of user.
  struct Blocked {
    std::uintptr_t sp = 0;
    std::uintptr_t pc = 0;
  };
  // Nothing if it is running or waiting for a core.
  std::optional<Blocked> blocked();

  struct SignalState {
    bool pending = true;
    bool masked = false;
  };
  [[nodiscard]] SignalState signal_state(int signal) const;

  [[nodiscard]] std::optional<std::string> name() const;

 private:
  [[nodiscard]] std::string path_of(const char* name) const;

  pid_t tid_;
  bool keep_descriptor_;
  int syscall_file_ = -1;
};

}  // namespace fiberscope
