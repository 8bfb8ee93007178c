// Tries a library's three switch functions on a stack of our own, to see that they do what the
// adapter counts on. It only makes lawful calls and looks, so any layout survives the trial.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/adapters/fcontext_adapter.hpp"
#include "scheduler_hooks/processor.hpp"

namespace fiberscope {

// A context lies less than this below the frame that saved it, or below the top of a new stack.
inline constexpr std::uintptr_t kLargestContext = 1024;

class FcontextCheck {
 public:
  // What is wrong with them, or null.
  static const char* fault_of(const Fcontext& real) noexcept {
    constexpr std::size_t kBytes = std::size_t{64} << 10;
    const ErrnoGuard errno_guard;
    void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return "there was no memory to check its layout";
    // A signal's frame would look like the library's doing.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const char* fault =
        FcontextCheck(real, {static_cast<std::uintptr_t*>(memory), kBytes / sizeof(void*)}).run();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    munmap(memory, kBytes);
    return fault;
  }

  // The adapter answers null when it is asked to make this fiber: the functions on trial are then
  // our own wrappers, and it has tried those behind them.
  static bool is_trial(FiberEntry entry) noexcept { return entry == fiber; }

 private:
  static constexpr std::size_t kWordsAboveTop = 32;

  FcontextCheck(const Fcontext& real, std::span<std::uintptr_t> memory) noexcept
      : real_(real), memory_(memory), stack_(memory.first(memory.size() - kWordsAboveTop)) {}

  // Each word has its own. A new fiber's registers are loaded from painted words, and would
  // otherwise leave no trace where they are next saved.
  static std::uintptr_t paint_for(const std::uintptr_t& word) noexcept {
    return ~reinterpret_cast<std::uintptr_t>(&word);
  }
  static bool is_paint(const std::uintptr_t& word) noexcept { return word == paint_for(word); }

  const char* run() noexcept {
    for (std::uintptr_t& word : memory_) word = paint_for(word);
    void* top = stack_.data() + stack_.size();
    void* made = real_.make(top, stack_.size_bytes(), fiber);
    if (made == nullptr) return nullptr;
    if (const char* fault = fault_of_context(made)) return fault;

    const Transfer started = real_.jump(made, this);
    if (!is_near_top(entry_sp_)) return "a fiber does not start at the top of its stack";
    if (const char* fault = fault_of_context(started.context)) return fault;

    const Transfer resumed = real_.ontop(started.context, this, on_top);
    if (!is_near_top(on_top_sp_) || resumed.data != &on_top_sp_) {
      return "ontop_fcontext does not run its function on the stack that it resumes";
    }
    return nullptr;
  }

  const char* fault_of_context(void* context) const noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(context);
    if (!is_near_top(address) || address % sizeof(void*) != 0) {
      return "a saved context does not lie next to the frames of its stack";
    }
    if (!std::all_of(stack_.data(), static_cast<std::uintptr_t*>(context), is_paint)) {
      return "it uses the stack below a saved context";
    }
    return std::ranges::all_of(memory_.last(kWordsAboveTop), is_paint)
               ? nullptr
               : "it writes above the top of a stack";
  }

  [[nodiscard]] bool is_near_top(std::uintptr_t address) const noexcept {
    return reinterpret_cast<std::uintptr_t>(stack_.data() + stack_.size()) - address <
           kLargestContext;
  }

  // It calls nothing else, which would leave traces below its context. It is never finished.
  [[gnu::no_instrument_function]] __attribute__((no_sanitize("address", "thread",
                                                             "undefined"))) static void
  fiber(Transfer from) {
    auto& self = *static_cast<FcontextCheck*>(from.data);
    self.entry_sp_ = processor::caller_stack_pointer();
    for (;;) from = self.real_.jump(from.context, from.data);
  }

  static Transfer on_top(Transfer from) {
    auto& self = *static_cast<FcontextCheck*>(from.data);
    self.on_top_sp_ = processor::caller_stack_pointer();
    return {from.context, &self.on_top_sp_};
  }

  const Fcontext& real_;
  std::span<std::uintptr_t> memory_;
  std::span<std::uintptr_t> stack_;
  std::uintptr_t entry_sp_ = 0;
  std::uintptr_t on_top_sp_ = 0;
};

}  // namespace fiberscope
