// The rules of fiberscope/hooks.h, checked against an account of the program's calls.
//
// Each function stands for one call of a hook. The first misuse is named on standard error, and
// aborts the program. Any thread may call them. They lock and allocate, and keep errno.
#pragma once

#include "fiberscope/hooks.h"
#include "scheduler_hooks/registry/saved_registers.hpp"

namespace fiberscope::check {

struct Call {
  const char* hook;
  SavedRegisters caller;
};

void before_create(const Call& call, const fiberscope_task_info* info) noexcept;
void after_create(const Call& call, fiberscope_task* task,
                  const fiberscope_task_info& info) noexcept;
// A handle that the program got in another way. Its task is not followed.
void found(fiberscope_task* task) noexcept;
// The handle may be null.
void use(const Call& call, fiberscope_task* task) noexcept;
void copy_stack(const Call& call, fiberscope_task* task) noexcept;
void wait(const Call& call, const char* reason) noexcept;
void end(const Call& call, fiberscope_task* task) noexcept;

void begin_switch(const Call& call) noexcept;
void give_context(const Call& call, const void* sp) noexcept;
void end_switch(const Call& call, fiberscope_task* arrived) noexcept;
void stop_worker(const Call& call) noexcept;

}  // namespace fiberscope::check
