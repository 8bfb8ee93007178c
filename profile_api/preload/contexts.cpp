// Sends the C library's context switches through their adapter. swapcontext begins in the
// processor's own file.
#include <dlfcn.h>

#include <cstring>

#include "fiberscope/hooks.h"
#include "interposed_switch.hpp"
#include "next_function.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "swap.hpp"

using namespace fiberscope;

FIBERSCOPE_NEXT(makecontext, void(ucontext_t*, void (*)(), int, ...));
FIBERSCOPE_NEXT(setcontext, int(const ucontext_t*));
FIBERSCOPE_NEXT(swapcontext, int(ucontext_t*, const ucontext_t*));
static InterposedSwitch swapcontext_routine("swapcontext", SwitchKind::kSwap);

void* fiberscope::next_if_in_libc(const char* name) noexcept {
  void* next = find_next_function_if_any(name);
  Dl_info home{};
  return dladdr(next, &home) != 0 && std::strstr(home.dli_fname, "/libc.so") != nullptr ? next
                                                                                        : nullptr;
}

[[gnu::used]] int fiberscope::fiberscope_after_swap(int result, Task* leaving) noexcept {
  resume_from_ucontext(leaving);
  return result;
}

[[gnu::used]] int fiberscope::fiberscope_swap_with_frame(ucontext_t* from,
                                                         const ucontext_t* to) noexcept {
  Task* leaving = leave_for_ucontext(*to, caller_registers());
  return fiberscope_after_swap(next_swapcontext.get()(from, to), leaving);
}

extern "C" {

FIBERSCOPE_API void makecontext(ucontext_t* ucp, void (*func)(), int argc, ...) noexcept {
  swapcontext_routine.note_use();
  std::va_list arguments;
  va_start(arguments, argc);
  make_ucontext(next_makecontext.get(), ucp, func, argc, arguments);
  va_end(arguments);
}

FIBERSCOPE_API int setcontext(const ucontext_t* ucp) noexcept {
  Task* leaving = leave_for_ucontext(*ucp, caller_registers());
  const int result = next_setcontext.get()(ucp);
  resume_from_ucontext(leaving);  // Reached only if it failed.
  return result;
}
}
