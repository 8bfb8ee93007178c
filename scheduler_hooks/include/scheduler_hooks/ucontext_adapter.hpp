// Drives the registry from makecontext, swapcontext and setcontext.
#pragma once

#include <ucontext.h>

#include <cstdarg>

#include "scheduler_hooks/task.hpp"

namespace fiberscope {

using MakeContext = void (*)(ucontext_t*, void (*)(), int, ...);

void make_ucontext(MakeContext real, ucontext_t* context, void (*entry)(), int count,
                   std::va_list arguments) noexcept;

// The first half of a switch to `to`; the leaving stack is walked from the caller's frame. Returns
// the leaving task, to be passed to the second half when it resumes.
Task* leave_for_ucontext(const ucontext_t& to) noexcept;
void resume_from_ucontext(Task* task) noexcept;

}  // namespace fiberscope
