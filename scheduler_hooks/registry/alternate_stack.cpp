#include "scheduler_hooks/registry/alternate_stack.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "scheduler_hooks/processor.hpp"

namespace fiberscope {
namespace {

// The program's SA_ONSTACK handlers land here too, so it is generous. Untouched pages are free.
constexpr std::size_t kBytes = std::size_t{1} << 20;

// Room for a handler of the program's and for ours. The limit is no higher because some libraries
// start a coroutine by raising a signal on its stack, which must then really be used.
std::size_t smallest_kept() noexcept {
  constexpr std::size_t kForHandlers = std::size_t{6} << 10;
  return std::max(std::size_t{16} << 10, 2 * processor::signal_frame_bytes() + kForHandlers);
}

// The C library's function is interposed.
int kernel_call(const stack_t* wanted, stack_t* before) noexcept {
  return static_cast<int>(syscall(SYS_sigaltstack, wanted, before));
}

bool is_enabled(const stack_t& stack) noexcept { return (stack.ss_flags & SS_DISABLE) == 0; }

}  // namespace

bool AlternateStack::map() noexcept {
  const auto guard = static_cast<std::size_t>(getpagesize());
  void* mapped = mmap(nullptr, guard + kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED) return false;
  mprotect(mapped, guard, PROT_NONE);
  memory_ = {static_cast<std::byte*>(mapped) + guard, kBytes};
  return true;
}

void AlternateStack::install() noexcept {
  stack_t own{};
  if (kernel_call(nullptr, &own) != 0 || (is_enabled(own) && own.ss_size >= smallest_kept()))
    return;
  const stack_t ours{memory_.data(), 0, memory_.size()};
  kernel_call(&ours, &displaced_);
}

void AlternateStack::remove() noexcept {
  stack_t now{};
  if (kernel_call(nullptr, &now) == 0 && now.ss_sp == memory_.data()) {
    kernel_call(&displaced_, nullptr);
  }
}

int AlternateStack::exchange(const stack_t* wanted, stack_t* before) noexcept {
  if (kernel_call(wanted, before) != 0) return -1;
  if (before != nullptr && before->ss_sp == memory_.data()) {
    const int in_use = is_enabled(displaced_) ? before->ss_flags & SS_ONSTACK : 0;
    *before = displaced_;
    before->ss_flags |= in_use;
  }
  if (wanted != nullptr) install();
  return 0;
}

}  // namespace fiberscope
