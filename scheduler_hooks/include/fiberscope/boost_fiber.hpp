// Adds what Boost.Fiber's scheduler knows to the tasks that the Boost.Context adapter finds: when a
// fiber is ready, when a worker is idle, which fibers are pinned, and names.
//
//   boost::fibers::use_scheduling_algorithm<fiberscope::Profiled<boost::fibers::algo::round_robin>>();
//
// The adapter must be there too: run under `fiberscope record` or `run`, or link
// fiberscope::preload or fiberscope::static_boost. Without it this does nothing.
#pragma once

#include <boost/fiber/algo/algorithm.hpp>
#include <boost/fiber/context.hpp>
#include <utility>

#include "fiberscope/hooks.h"

namespace fiberscope {

inline void name_this_fiber(const char* name) {
  fiberscope_task_name(fiberscope_task_current(), name);
}

#ifdef FIBERSCOPE_DISABLE
template <typename Algorithm>
using Profiled = Algorithm;
#else
// Wraps any algorithm, and takes that one's constructor arguments.
template <typename Algorithm>
class Profiled : public boost::fibers::algo::algorithm {
 public:
  template <typename... Arguments>
  explicit Profiled(Arguments&&... arguments)
      : inner_(new Algorithm(std::forward<Arguments>(arguments)...)) {}

  void awakened(boost::fibers::context* fiber) noexcept override {
    fiberscope_task_ready(task_of(fiber));
    inner_->awakened(fiber);
  }
  boost::fibers::context* pick_next() noexcept override { return inner_->pick_next(); }
  [[nodiscard]] bool has_ready_fibers() const noexcept override {
    return inner_->has_ready_fibers();
  }
  void suspend_until(const std::chrono::steady_clock::time_point& time) noexcept override {
    fiberscope_worker_idle();
    inner_->suspend_until(time);
    fiberscope_worker_busy();
  }
  void notify() noexcept override { inner_->notify(); }

 private:
  fiberscope_task* task_of(boost::fibers::context* fiber) noexcept {
    using boost::fibers::type;
    if (fiber->is_context(type::main_context)) return main_;
    const bool is_dispatcher = fiber->is_context(type::dispatcher_context);
    if (is_dispatcher && dispatcher_ != nullptr) return dispatcher_;
    // A fiber's control block lies just above its stack, with only a small record in between.
    constexpr std::uintptr_t kIntoTheStack = 1024;
    fiberscope_task* task = fiberscope_task_at(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(fiber) - kIntoTheStack));
    if (is_dispatcher) {
      fiberscope_task_name(task, "dispatcher");
      fiberscope_task_pin(task, worker_);
      dispatcher_ = task;
    }
    return task;
  }

  ptr_t inner_;
  // An algorithm is made on its own thread's stack.
  std::uint32_t worker_ = fiberscope_worker_start(nullptr);
  fiberscope_task* main_ = fiberscope_task_current();
  fiberscope_task* dispatcher_ = nullptr;
};
#endif

}  // namespace fiberscope
