// The hooks of the checking library: each checks its call, and passes it on to the real one.
#include <dlfcn.h>

#include <atomic>

#include "rules.hpp"

using namespace fiberscope;

// Looked up at first use, because another library's constructor may call a hook before ours runs.
#define REAL(hook)                                                   \
  ([] {                                                              \
    static std::atomic<void*> next;                                  \
    if (next.load() == nullptr) next.store(dlsym(RTLD_NEXT, #hook)); \
    return reinterpret_cast<decltype(&(hook))>(next.load());         \
  }())
#define THIS_CALL (check::Call{__func__, caller_registers()})

fiberscope_task* fiberscope_task_create(const fiberscope_task_info* info) {
  check::before_create(THIS_CALL, info);
  fiberscope_task* task = REAL(fiberscope_task_create)(info);
  check::after_create(THIS_CALL, task, *info);
  return task;
}

fiberscope_task* fiberscope_task_current() {
  fiberscope_task* task = REAL(fiberscope_task_current)();
  check::found(task);
  return task;
}

fiberscope_task* fiberscope_task_at(const void* address) {
  fiberscope_task* task = REAL(fiberscope_task_at)(address);
  check::found(task);
  return task;
}

void fiberscope_task_name(fiberscope_task* task, const char* name) {
  check::use(THIS_CALL, task);
  REAL(fiberscope_task_name)(task, name);
}

void fiberscope_task_pin(fiberscope_task* task, std::uint32_t worker) {
  check::use(THIS_CALL, task);
  REAL(fiberscope_task_pin)(task, worker);
}

void fiberscope_task_ready(fiberscope_task* task) {
  check::use(THIS_CALL, task);
  REAL(fiberscope_task_ready)(task);
}

void fiberscope_task_holder(fiberscope_task* waiter, fiberscope_task* holder) {
  check::use(THIS_CALL, waiter);
  check::use(THIS_CALL, holder);
  REAL(fiberscope_task_holder)(waiter, holder);
}

void fiberscope_task_stack_copy(fiberscope_task* task, const void* from, const void* copy,
                                std::size_t size) {
  check::copy_stack(THIS_CALL, task);
  REAL(fiberscope_task_stack_copy)(task, from, copy, size);
}

void fiberscope_task_wait(const char* reason, const void* object) {
  check::wait(THIS_CALL, reason);
  REAL(fiberscope_task_wait)(reason, object);
}

void fiberscope_task_end(fiberscope_task* task) {
  check::end(THIS_CALL, task);
  REAL(fiberscope_task_end)(task);
}

void fiberscope_worker_stop() {
  check::stop_worker(THIS_CALL);
  REAL(fiberscope_worker_stop)();
}

void fiberscope_switch_context(const void* pc, const void* sp, const void* fp) {
  check::give_context(THIS_CALL, sp);
  REAL(fiberscope_switch_context)(pc, sp, fp);
}

// The real halves take their caller's frame, so these two must end in tail calls. GCC makes them
// unasked; Clang does not, once the address of a local has escaped.
#if __has_cpp_attribute(clang::musttail)
#define TAIL_CALL [[clang::musttail]] return
#else
#define TAIL_CALL return
#endif

void fiberscope_switch_begin() {
  check::begin_switch(THIS_CALL);
  TAIL_CALL REAL(fiberscope_switch_begin)();
}

void fiberscope_switch_end(fiberscope_task* arrived) {
  check::end_switch(THIS_CALL, arrived);
  TAIL_CALL REAL(fiberscope_switch_end)(arrived);
}
