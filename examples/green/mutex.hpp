// A lock that parks the task, and tells the profiler who holds it.
#pragma once

#include <deque>

#include "green/scheduler.hpp"

namespace green {

class Mutex {
 public:
  void lock() {
    guard_.lock();
    if (owner_ == nullptr) {
      owner_ = &this_task();
      return guard_.unlock();
    }
    waiters_.push_back(&this_task());
    park("mutex", this, &guard_, owner_);
  }

  void unlock() {
    const std::lock_guard lock(guard_);
    owner_ = waiters_.empty() ? nullptr : waiters_.front();
    if (owner_ == nullptr) return;
    waiters_.pop_front();
    for (Task* waiter : waiters_) set_holder(*waiter, *owner_);
    wake(*owner_);
  }

 private:
  std::mutex guard_;
  Task* owner_ = nullptr;
  std::deque<Task*> waiters_;
};

}  // namespace green
