// Where a worker's signal handlers run, so that a signal never writes to a fiber's stack.
//
// A thread keeps an alternate stack of its own, unless that is too small for our handler on top of
// one of the program's. Only the thread itself calls install(), remove() and exchange(), which are
// async-signal-safe.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

namespace fiberscope {

class AlternateStack {
 public:
  // It is never unmapped.
  [[nodiscard]] bool map() noexcept;
  [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_; }
  [[nodiscard]] bool holds(std::uintptr_t sp) const noexcept {
    return sp - reinterpret_cast<std::uintptr_t>(memory_.data()) < memory_.size();
  }

  void install() noexcept;
  void remove() noexcept;
  // sigaltstack(2), as the program would find it without us.
  int exchange(const stack_t* wanted, stack_t* before) noexcept;

 private:
  std::span<std::byte> memory_;
  stack_t displaced_{};
};

}  // namespace fiberscope
