// The function that an interposer stands in front of.
#pragma once

#include <atomic>

namespace fiberscope {

// Calls the loader. It ends the process, as the loader would have, if there is no such function.
void* find_next_function(const char* name) noexcept;
// Null if the libraries loaded so far have none.
void* find_next_function_if_any(const char* name) noexcept;

template <typename Function>
class Next {
 public:
  explicit constexpr Next(const char* name) noexcept : name_(name) {}

  [[nodiscard]] const char* name() const noexcept { return name_; }

  [[nodiscard]] Function* get() noexcept {
    void* found = found_.load(std::memory_order_relaxed);
    if (found == nullptr) [[unlikely]] {
      found = find_next_function(name_);
      found_.store(found, std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(found);
  }

  // Null until it has been found.
  [[nodiscard]] Function* known() const noexcept {
    return reinterpret_cast<Function*>(found_.load(std::memory_order_relaxed));
  }

  // Done at start-up, so that a first call from a signal handler or on a small stack is safe.
  bool look_up() noexcept {
    found_.store(find_next_function_if_any(name_), std::memory_order_relaxed);
    return true;
  }

 private:
  const char* name_;
  std::atomic<void*> found_{};
};

}  // namespace fiberscope

// Defines next_NAME. It is usable even by constructors that run before this library's own.
#define FIBERSCOPE_NEXT(name, ...)                                   \
  static constinit fiberscope::Next<__VA_ARGS__> next_##name(#name); \
  [[maybe_unused]] static const bool looked_up_##name = next_##name.look_up()
