// A queue between tasks, with no bound. Receivers wait while it is empty.
#pragma once

#include <deque>

#include "green/scheduler.hpp"

namespace green {

template <typename T>
class Channel {
 public:
  void send(T value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
    if (!receivers_.empty()) wake_first();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    while (!receivers_.empty()) wake_first();
  }

  // Nothing once it is closed and empty.
  std::optional<T> receive() {
    mutex_.lock();
    while (values_.empty() && !closed_) {
      receivers_.push_back(&this_task());
      park("channel", this, &mutex_);
      mutex_.lock();
    }
    const std::lock_guard lock(mutex_, std::adopt_lock);
    if (values_.empty()) return std::nullopt;
    T value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

 private:
  void wake_first() {
    wake(*receivers_.front());
    receivers_.pop_front();
  }

  std::mutex mutex_;
  std::deque<T> values_;
  std::deque<Task*> receivers_;
  bool closed_ = false;
};

}  // namespace green
