// Has the kernel signal a thread once, a few microseconds from now, and only in user mode. Runs on
// the listener.
//
// A signal that another thread sends can find its target in a system call, and cut that short. So
// the listener arms a perf event on the thread's clock that excludes the kernel. If the thread is
// in the kernel when it expires, nothing happens and it tries again after the same delay.
//
// A signal names its event only by the descriptor, and can be pending long after that is closed. If
// it passed for the next event's, that one would be armed twice over, and then send signals that
// cannot be told from the program's own. So no event gets the descriptor of the one before it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <random>

namespace fiberscope {

class UserModeTrigger {
 public:
  explicit UserModeTrigger(pid_t tid) : tid_(tid) {}
  UserModeTrigger(const UserModeTrigger&) = delete;
  UserModeTrigger& operator=(const UserModeTrigger&) = delete;
  ~UserModeTrigger() { disarm(); }

  // How the thread was found, which decides how widely the delay is drawn.
  enum class Found : std::uint8_t { kOnCore, kOffCore, kInACrowd };
  // False if the system does not allow it, or too many threads have one.
  [[nodiscard]] bool open(int signal);
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // Call it on an open trigger. One that fails is closed.
  [[nodiscard]] bool arm(Found found, std::chrono::nanoseconds tick_period,
                         std::mt19937_64& random);
  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  // How much processor time the thread has before the first expiry, at most.
  [[nodiscard]] std::chrono::nanoseconds delay() const { return delay_; }
  // Call it once the signal has come. Whether the thread was in user mode at the first expiry. Only
  // then is the place where it was stopped a fair draw from its time in user mode. It may
  // close the trigger.
  [[nodiscard]] bool fired_at_once();
  // For a signal that has not come.
  void disarm();

  // Whether a signal that names this descriptor can be from a trigger. Async-signal-safe.
  static bool may_have_used(int descriptor) noexcept;
  // Whether some thread's perf event was refused for good.
  static bool is_refused() noexcept;

 private:
  void draw_delay(std::int64_t spread_ns, std::mt19937_64& random);

  pid_t tid_;
  int descriptor_ = -1;
  int last_descriptor_ = -1;
  int closed_since_signal_ = 0;  // Events.
  std::chrono::nanoseconds delay_{};
  int uses_of_delay_ = 0;
  int hits_in_user_mode_ = 0;     // In a row.
  std::uint64_t counted_ns_ = 0;  // The event's total when it last fired.
};

}  // namespace fiberscope
