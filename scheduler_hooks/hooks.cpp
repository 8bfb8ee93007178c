#include "fiberscope/hooks.h"

#include <algorithm>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/registry/worker.hpp"

namespace fiberscope {
namespace {

// Stands in when no record could be had. It stays free, which every hook ignores.
constinit Task untracked;

Task* record_of(fiberscope_task* handle) noexcept { return reinterpret_cast<Task*>(handle); }
std::uintptr_t address_of(const void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

fiberscope_task* handle_of(Task* task) noexcept {
  return reinterpret_cast<fiberscope_task*>(task != nullptr ? task : &untracked);
}

// Has the listener look at the task again, if it is parked.
template <typename Change>
void amend(fiberscope_task* handle, std::uint8_t flag, Change change) noexcept {
  if (handle == nullptr || record_of(handle) == &untracked) return;
  Task& task = *record_of(handle);
  change(task);
  // A full fence, so that the listener cannot miss both the change and the report.
  task.flags.fetch_or(flag);
  TaskTable::report_if_watched(task);
}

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
  worker->declared.set(true);
  rename_worker(*worker, name);
  return static_cast<std::uint32_t>(*worker->id());
}

void fiberscope_worker_stop() {
  if (this_worker != nullptr && !this_worker->stays_until_exit) stop_worker();
}

[[gnu::noinline]] void fiberscope_worker_idle() {
  Worker* worker = this_worker;
  if (worker == nullptr) return;
  worker->says_idle.set(true);
  worker->idle.enter(caller_registers());
}

void fiberscope_worker_busy() {
  if (Worker* worker = this_worker) worker->idle.leave();
}

fiberscope_task* fiberscope_task_create(const fiberscope_task_info* given) {
  stand_adapters_down();
  // A caller built against an older header passes a shorter struct.
  fiberscope_task_info info{};
  if (given != nullptr) std::memcpy(&info, given, std::min(given->size, sizeof info));
  Task* task = spawn_task({.pointer = address_of(info.pointer),
                           .sticky_worker = info.sticky != 0 ? info.worker + 1 : 0,
                           .name = ShortName::of(info.name)},
                          {address_of(info.stack), address_of(info.stack) + info.stack_size},
                          reinterpret_cast<std::uintptr_t>(info.entry));
  if (task != nullptr) {
    shared_stacks::check_for_overlap(*task, running_task(), processor::caller_stack_pointer());
  }
  return handle_of(task);
}

fiberscope_task* fiberscope_task_current() {
  this_or_new_worker();
  return handle_of(running_task());
}

fiberscope_task* fiberscope_task_at(const void* address) {
  const Worker* worker = this_or_new_worker();
  return handle_of(worker != nullptr ? task_holding(*worker, address_of(address)) : nullptr);
}

void fiberscope_task_name(fiberscope_task* task, const char* name) {
  amend(task, Task::kRenamed, [&](Task& record) { record.name.set(ShortName::of(name)); });
}

void fiberscope_task_pin(fiberscope_task* task, std::uint32_t worker) {
  amend(task, Task::kRenamed, [&](Task& record) { record.sticky_worker.set(worker + 1); });
}

void fiberscope_task_holder(fiberscope_task* waiter, fiberscope_task* holder) {
  const TaskId id = holder != nullptr ? record_of(holder)->id.get() : TaskId{};
  amend(waiter, Task::kHasHolder, [&](Task& record) { TaskTable::holder_of(record).set(id); });
}

void fiberscope_task_stack_copy(fiberscope_task* task, const void* from, const void* copy,
                                std::size_t size) {
  Task* record = task != nullptr          ? record_of(task)
                 : this_worker != nullptr ? this_worker->root
                                          : nullptr;
  if (record == nullptr || record == &untracked) return;
  shared_stacks::use_runtimes_copy(*record, address_of(from), address_of(copy), size);
}

void fiberscope_task_ready(fiberscope_task* task) {
  if (task != nullptr && record_of(task) != &untracked) task_table.make_ready(*record_of(task));
}

void fiberscope_task_wait(const char* reason, const void* object) {
  if (Task* task = running_task()) {
    task->wait_reason.set(reason);
    task->wait_object.set(address_of(object));
    if (task->has(Task::kHasHolder)) TaskTable::holder_of(*task).set({});
  }
}

void fiberscope_task_end(fiberscope_task* task) {
  if (task != nullptr) task_table.end(*record_of(task));
}

[[gnu::noinline]] void fiberscope_switch_begin() {
  const SavedRegisters context = caller_registers();
  Worker* worker = this_worker;
  if (worker == nullptr) [[unlikely]] {
    return begin_first_switch(context.pc, context.sp, context.fp);
  }
  worker->begin_switch(context);
}

void fiberscope_switch_context(const void* pc, const void* sp, const void* fp) {
  if (Task* task = running_task()) {
    task->registers.set({address_of(pc), address_of(sp), address_of(fp)});
  }
}

// Not inlined even by link-time optimisation, so that the thread-local address is computed anew on
// whichever thread the task resumed.
[[gnu::noinline]] void fiberscope_switch_end(fiberscope_task* arrived) {
  // The first half has made the thread a worker, unless memory has run out.
  if (Worker* worker = this_worker) [[likely]] {
    worker->end_switch(arrived != nullptr ? record_of(arrived) : worker->root, TaskState::kParked,
                       processor::caller_stack_pointer());
  }
}
