#include "signals/worker/cpu_timer.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "signals/handler.hpp"

namespace fiberscope {

using namespace std::chrono_literals;

std::chrono::nanoseconds kernel_tick() noexcept {
  static const std::chrono::nanoseconds kTick = [] {
    timespec resolution{0, 10'000'000};  // The longest that a kernel can be built with.
    syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return std::chrono::nanoseconds(std::max(resolution.tv_nsec, 1'000'000L));
  }();
  return kTick;
}

CpuTimer::~CpuTimer() {
  stop();
  if (id_ >= 0) syscall(SYS_timer_delete, id_);
}

bool CpuTimer::start(std::chrono::nanoseconds interval, std::uint32_t max_depth) {
  if (id_ < 0) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = handler::signal_number();
    event.sigev_value.sival_ptr = handler::timer_tag(recording_slot_);
    event._sigev_un._tid = tid_;
    int id = 0;
    if (syscall(SYS_timer_create, cpu_clock_, &event, &id) != 0) return false;
    id_ = id;
  }
  queue_.open(cpu_clock_, max_depth);
  pushed_at_start_ = queue_.pushed();
  const itimerspec times{{interval / 1s, (interval % 1s).count()}, {0, 1}};
  return is_running_ = syscall(SYS_timer_settime, id_, 0, &times, nullptr) == 0;
}

void CpuTimer::stop() {
  if (!std::exchange(is_running_, false)) return;
  const itimerspec never{};
  syscall(SYS_timer_settime, id_, 0, &never, nullptr);
}

}  // namespace fiberscope
