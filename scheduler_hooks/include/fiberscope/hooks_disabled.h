/* The end of fiberscope/hooks.h under FIBERSCOPE_DISABLE. Include that, not this. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

FIBERSCOPE_HOOK uint32_t fiberscope_worker_start(const char* name) { return 0; }
FIBERSCOPE_HOOK void fiberscope_worker_stop(void) {}
FIBERSCOPE_HOOK void fiberscope_worker_idle(void) {}
FIBERSCOPE_HOOK void fiberscope_worker_busy(void) {}

/* Not NULL, because a scheduler may rely on that. */
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_current(void) { return (fiberscope_task*)1; }
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_at(const void* address) {
  return fiberscope_task_current();
}
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_create(const fiberscope_task_info* info) {
  return fiberscope_task_current();
}

FIBERSCOPE_HOOK void fiberscope_task_ready(fiberscope_task* task) {}
FIBERSCOPE_HOOK void fiberscope_task_wait(const char* reason, const void* object) {}
FIBERSCOPE_HOOK void fiberscope_task_holder(fiberscope_task* waiter, fiberscope_task* holder) {}
FIBERSCOPE_HOOK void fiberscope_task_end(fiberscope_task* task) {}
FIBERSCOPE_HOOK void fiberscope_task_name(fiberscope_task* task, const char* name) {}
FIBERSCOPE_HOOK void fiberscope_task_pin(fiberscope_task* task, uint32_t worker) {}

FIBERSCOPE_HOOK void fiberscope_switch_begin(void) {}
FIBERSCOPE_HOOK void fiberscope_switch_end(fiberscope_task* arrived) {}
FIBERSCOPE_HOOK void fiberscope_switch_context(const void* pc, const void* sp, const void* fp) {}
FIBERSCOPE_HOOK void fiberscope_task_stack_copy(fiberscope_task* task, const void* from,
                                                const void* copy, size_t size) {}

#pragma GCC diagnostic pop
