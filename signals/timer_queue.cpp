#include "signals/timer_queue.hpp"

#include "signals/worker/thread_probe.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

// The low two bits of a thread's clock choose what it counts, and 1 is the ticks in user mode.
std::uint64_t read_user_ns(clockid_t cpu_clock) noexcept {
  return read_cpu_ns((cpu_clock & ~3) | 1).value_or(0);
}

}  // namespace

void TimerQueue::open(clockid_t cpu_clock, std::uint32_t max_depth) noexcept {
  max_depth_.set(max_depth);
  user_ns_.set(read_user_ns(cpu_clock));
}

std::chrono::nanoseconds TimerQueue::user_time_unseen(clockid_t cpu_clock) const noexcept {
  const std::uint64_t now_ns = read_user_ns(cpu_clock);
  return time_between(user_ns_.get(), now_ns);
}

// The first test also sees faults, but only if the timer fires on every tick.
bool TimerQueue::was_in_kernel(const Worker& worker, const WorkerStop& stop) noexcept {
  const std::uint64_t before_ns = user_ns_.get();
  user_ns_.set(read_user_ns(worker.cpu_clock.get()));
  return user_ns_.get() == before_ns || stop.follows_system_call;
}

void TimerQueue::push(const Worker& worker, const WorkerStop& stop,
                      std::span<std::byte> scratch) noexcept {
  const bool in_kernel = was_in_kernel(worker, stop);
  if (size() == 0) frames_used_ = 0;
  const std::size_t depth = max_depth_.get();
  if (size() == kEntries || depth == 0 || frames_used_ + depth > frames_.size()) return;
  Entry& entry = entries_[pushed_.load() % kEntries];
  const auto frames = std::span(frames_).subspan(frames_used_, depth);
  const shared_code_map::Pin pin;
  entry.capture = capture_worker(worker, stop, pin.map(), {frames, entry.labels, scratch});
  entry.frames = frames;
  entry.time = Clock::now();
  entry.cpu_ns = read_cpu_ns(worker.cpu_clock.get()).value_or(0);
  entry.was_in_kernel = in_kernel;
  frames_used_ += entry.capture.walk.depth;
  pushed_.fetch_add(1);
}

}  // namespace fiberscope
