// Drives the registry from makecontext, swapcontext and setcontext.
#pragma once

#include <ucontext.h>

#include <cstdarg>

#include "scheduler_hooks/registry/task.hpp"

namespace fiberscope {

using MakeContext = void (*)(ucontext_t*, void (*)(), int, ...);

void make_ucontext(MakeContext real, ucontext_t* context, void (*entry)(), int count,
                   std::va_list arguments) noexcept;

// A context that resumes at this address will call the second half itself.
[[gnu::visibility("hidden")]] extern constinit Relaxed<std::uintptr_t> swap_resumes_at;

// The first half of a switch. Returns the leaving task, to be passed to the second half when it
// resumes.
Task* leave_for_ucontext(const ucontext_t& to, const SavedRegisters& from) noexcept;
void resume_from_ucontext(Task* task) noexcept;

}  // namespace fiberscope
