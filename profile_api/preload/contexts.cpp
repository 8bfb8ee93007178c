// Sends the context switches of Boost.Context and of the C library through the adapters.
// swapcontext begins in the processor's own file.
#include <dlfcn.h>

#include <cstring>

#include "next_function.hpp"
#include "scheduler_hooks/fcontext_adapter.hpp"
#include "scheduler_hooks/found_stacks.hpp"
#include "swap.hpp"

using namespace fiberscope;

// Before Boost 1.61 a jump took four arguments, and there was no ontop_fcontext.
using AnyJump = Transfer(void*, void*, void*, void*);

FIBERSCOPE_NEXT(make_fcontext, void*(void*, std::size_t, FiberEntry));
FIBERSCOPE_NEXT(jump_fcontext, AnyJump);
FIBERSCOPE_NEXT(ontop_fcontext, Transfer(void*, void*, OnTop));
FIBERSCOPE_NEXT(makecontext, void(ucontext_t*, void (*)(), int, ...));
FIBERSCOPE_NEXT(setcontext, int(const ucontext_t*));
FIBERSCOPE_NEXT(swapcontext, int(ucontext_t*, const ucontext_t*));

namespace {

// Published by the first make_fcontext, which comes before any switch that is tracked.
constinit std::atomic<const Fcontext*> boost_functions;

// For a plugin's Boost, which is outside the scope of RTLD_NEXT.
bool has_ontop_beside(void* make) noexcept {
  Dl_info home{};
  void* library =
      dladdr(make, &home) != 0 ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const bool has = library != nullptr && dlsym(library, "ontop_fcontext") != nullptr;
  if (library != nullptr) dlclose(library);
  // The program must not find our failure when it asks about its own.
  if (!has) dlerror();
  return has;
}

const Fcontext* find_boost_functions() noexcept {
  if (find_next_function_if_any("ontop_fcontext") == nullptr &&
      !has_ontop_beside(reinterpret_cast<void*>(next_make_fcontext.get()))) {
    refuse_layout("Boost.Context", "it has no ontop_fcontext, which came with Boost 1.61");
    return nullptr;
  }
  const auto jump = reinterpret_cast<void (*)()>(next_jump_fcontext.get());
  static const Fcontext kFunctions = {next_make_fcontext.get(),
                                      reinterpret_cast<decltype(Fcontext::jump)>(jump),
                                      next_ontop_fcontext.get()};
  boost_functions.store(&kFunctions, std::memory_order_release);
  return &kFunctions;
}

// Apart, so that the usual jump saves no register.
[[gnu::noinline]] Transfer jump_untracked(void* to, void* data, void* third, void* fourth) {
  return next_jump_fcontext.get()(to, data, third, fourth);
}

}  // namespace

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
  Task* leaving = leave_for_ucontext(*to, caller_context());
  return fiberscope_after_swap(next_swapcontext.get()(from, to), leaving);
}

extern "C" {

FIBERSCOPE_API void* make_fcontext(void* top, std::size_t size, FiberEntry entry) {
  static const Fcontext* const kReal = find_boost_functions();
  return kReal != nullptr ? fiberscope_fcontext_make(top, size, entry, kReal)
                          : next_make_fcontext.get()(top, size, entry);
}

FIBERSCOPE_API Transfer jump_fcontext(void* to, void* data, void* third, void* fourth) {
  const Fcontext* real = boost_functions.load(std::memory_order_acquire);
  // The context is of an old Boost, or was made by a copy that is linked statically.
  if (real == nullptr) [[unlikely]] {
    return jump_untracked(to, data, third, fourth);
  }
  return fiberscope_fcontext_switch(to, data, nullptr, real);
}

FIBERSCOPE_API Transfer ontop_fcontext(void* to, void* data, OnTop function) {
  const Fcontext* real = boost_functions.load(std::memory_order_acquire);
  if (real == nullptr) [[unlikely]] {
    return next_ontop_fcontext.get()(to, data, function);
  }
  return fiberscope_fcontext_switch(to, data, function, real);
}

FIBERSCOPE_API void makecontext(ucontext_t* ucp, void (*func)(), int argc, ...) noexcept {
  std::va_list arguments;
  va_start(arguments, argc);
  make_ucontext(next_makecontext.get(), ucp, func, argc, arguments);
  va_end(arguments);
}

FIBERSCOPE_API int setcontext(const ucontext_t* ucp) noexcept {
  Task* leaving = leave_for_ucontext(*ucp, caller_context());
  const int result = next_setcontext.get()(ucp);
  resume_from_ucontext(leaving);  // Reached only if it failed.
  return result;
}
}
