#include "fiberscope/hooks.h"

#include <algorithm>

#include "scheduler_hooks/found_stacks.hpp"
#include "scheduler_hooks/worker.hpp"

namespace fiberscope {
namespace {

// Stands in when no record could be had. It stays free, which every hook ignores.
constinit Task untracked;

Task* record_of(fiberscope_task* handle) noexcept { return reinterpret_cast<Task*>(handle); }
std::uintptr_t address_of(const void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// The task that the calling thread runs, if any.
Task* running_task() noexcept { return this_worker != nullptr ? this_worker->running() : nullptr; }

[[gnu::noinline]] void begin_first_switch(std::uintptr_t pc, std::uintptr_t sp,
                                          std::uintptr_t fp) noexcept {
  if (Worker* worker = start_worker()) worker->begin_switch({pc, sp, fp});
}

}  // namespace
}  // namespace fiberscope

using namespace fiberscope;

std::uint32_t fiberscope_worker_start(const char* name) {
  Worker* worker = this_or_new_worker();
  if (worker == nullptr) return static_cast<std::uint32_t>(reserve_worker_id());
  rename_worker(*worker, name);
  return static_cast<std::uint32_t>(*worker->id());
}

void fiberscope_worker_stop() {
  if (this_worker != nullptr && !this_worker->stays_until_exit) stop_worker();
}

[[gnu::noinline]] void fiberscope_worker_idle() {
  if (Worker* worker = this_worker) worker->idle.enter(caller_context(), worker->signal_in_flight);
}

void fiberscope_worker_busy() {
  if (Worker* worker = this_worker) worker->idle.leave();
}

fiberscope_task* fiberscope_task_create(const fiberscope_task_info* given) {
  stand_adapters_down();
  // A caller built against an older header passes a shorter struct.
  fiberscope_task_info info{};
  if (given != nullptr) std::memcpy(&info, given, std::min(given->size, sizeof info));
  Task* task = task_table.create({.pointer = address_of(info.pointer),
                                  .sticky_worker = info.sticky != 0 ? info.worker + 1 : 0,
                                  .name = ShortName::of(info.name)},
                                 {address_of(info.stack), address_of(info.stack) + info.stack_size},
                                 reinterpret_cast<std::uintptr_t>(info.entry));
  return reinterpret_cast<fiberscope_task*>(task != nullptr ? task : &untracked);
}

void fiberscope_task_ready(fiberscope_task* task) {
  if (task != nullptr) task_table.make_ready(*record_of(task));
}

void fiberscope_task_wait(const char* reason, const void* object) {
  if (Task* task = running_task()) {
    task->wait_reason.set(reason);
    task->wait_object.set(address_of(object));
  }
}

void fiberscope_task_end(fiberscope_task* task) {
  if (task != nullptr) task_table.end(*record_of(task));
}

[[gnu::noinline]] void fiberscope_switch_begin() {
  const SavedContext context = caller_context();
  Worker* worker = this_worker;
  if (worker == nullptr) return begin_first_switch(context.pc, context.sp, context.fp);
  worker->begin_switch(context);
}

void fiberscope_switch_context(const void* pc, const void* sp, const void* fp) {
  if (Task* task = running_task()) {
    task->context.set({address_of(pc), address_of(sp), address_of(fp)});
  }
}

// Not inlined even by link-time optimisation, so that the thread-local address is computed anew on
// whichever thread the task resumed.
[[gnu::noinline]] void fiberscope_switch_end(fiberscope_task* arrived) {
  // The first half has made the thread a worker, unless memory has run out.
  if (Worker* worker = this_worker) {
    worker->end_switch(arrived != nullptr ? record_of(arrived) : worker->root, Phase::kParked,
                       address_of(__builtin_dwarf_cfa()));
  }
}
