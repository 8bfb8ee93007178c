// Linked into the program, where the linker's --wrap sends Boost.Context's calls here.
#include "scheduler_hooks/adapters/fcontext_adapter.hpp"

using fiberscope::FiberEntry;
using fiberscope::OnTop;
using fiberscope::Transfer;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

void* __real_make_fcontext(void* top, std::size_t size, FiberEntry entry);
Transfer __real_jump_fcontext(void* to, void* data);
Transfer __real_ontop_fcontext(void* to, void* data, OnTop function);

static constexpr fiberscope::Fcontext kReal = {__real_make_fcontext, __real_jump_fcontext,
                                               __real_ontop_fcontext};

void* __wrap_make_fcontext(void* top, std::size_t size, FiberEntry entry) {
  return fiberscope_fcontext_make(top, size, entry, &kReal);
}

Transfer __wrap_jump_fcontext(void* to, void* data) {
  return fiberscope_fcontext_switch(to, data, nullptr, &kReal);
}

Transfer __wrap_ontop_fcontext(void* to, void* data, OnTop function) {
  return fiberscope_fcontext_switch(to, data, function, &kReal);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// The main thread is worker 0, as it is under `fiberscope record`.
[[gnu::constructor]] static void register_main_thread() { fiberscope_worker_start(nullptr); }
