// Sends the context switches of Boost.Context and of the C library through the adapters.
// swapcontext is in x86_64.cpp.
#include "next_function.hpp"
#include "scheduler_hooks/fcontext_adapter.hpp"
#include "scheduler_hooks/ucontext_adapter.hpp"

using namespace fiberscope;

FIBERSCOPE_NEXT(make_fcontext, void*(void*, std::size_t, FiberEntry));
FIBERSCOPE_NEXT(jump_fcontext, Transfer(void*, void*));
FIBERSCOPE_NEXT(ontop_fcontext, Transfer(void*, void*, OnTop));
FIBERSCOPE_NEXT(makecontext, void(ucontext_t*, void (*)(), int, ...));
FIBERSCOPE_NEXT(setcontext, int(const ucontext_t*));

namespace {

// Filled in by the first make_fcontext, which comes before any switch.
constinit Fcontext boost_functions{};

}  // namespace

extern "C" {

FIBERSCOPE_API void* make_fcontext(void* top, std::size_t size, FiberEntry entry) {
  [[maybe_unused]] static const bool filled =
      (boost_functions = {next_make_fcontext.get(), next_jump_fcontext.get(),
                          next_ontop_fcontext.get()},
       true);
  return fiberscope_fcontext_make(top, size, entry, &boost_functions);
}

FIBERSCOPE_API Transfer jump_fcontext(void* to, void* data) {
  // The context was made by a copy of Boost that is linked statically, and is not tracked.
  if (boost_functions.jump == nullptr) [[unlikely]] {
    return next_jump_fcontext.get()(to, data);
  }
  return fiberscope_fcontext_switch(to, data, nullptr, &boost_functions);
}

FIBERSCOPE_API Transfer ontop_fcontext(void* to, void* data, OnTop function) {
  if (boost_functions.ontop == nullptr) [[unlikely]] {
    return next_ontop_fcontext.get()(to, data, function);
  }
  return fiberscope_fcontext_switch(to, data, function, &boost_functions);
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
