#include "scheduler_hooks/adapters/copying_switches.hpp"

#include "scheduler_hooks/adapters/found_stacks.hpp"

namespace fiberscope {

constinit Relaxed<bool> any_copying_task;

namespace {

// The worker has two records for such tasks, and the one that is not running takes the next.
Task* record_for(Worker& worker, const CopyTicket& ticket, TaskId id, std::uintptr_t top) noexcept {
  Task*& task = worker.copying.records[worker.copying.records[0] == worker.running() ? 1 : 0];
  if (task == nullptr) task = task_table.create({.id = id, .origin = Origin::kCopied}, {}, 0);
  if (task == nullptr) return nullptr;
  task->id.set(id);
  task->pointer.set(top);
  task->flags.store(0, std::memory_order_relaxed);
  task->stack_high.set(top);
  task->stack_size.set(static_cast<std::uint32_t>(top - std::min(top, ticket.owner->stack().low)));
  task->set_entry_sp(top - 1);
  return task;
}

}  // namespace

void before_copying_switch(const SavedRegisters& from, CopyTicket& ticket) noexcept {
  ticket = {};
  Worker* worker = adapters_stood_down.get() ? nullptr : this_worker;
  Task* task = worker != nullptr ? worker->running() : nullptr;
  if (task == nullptr) return;
  const bool is_owner = task->origin.get() != Origin::kCopied;
  if (is_owner) worker->copying.owner = task;
  ticket = {task->id.get(), is_owner ? 0 : task->stack_high.get(), worker->copying.owner, from.sp};
  worker->copying.leaving.set(ticket.id);
  worker->begin_switch_from(*task, from);
}

void after_copying_switch(const CopyTicket& ticket) noexcept {
  Worker* worker = this_worker;
  if (worker == nullptr || ticket.owner == nullptr) return;
  worker->copying.owner = ticket.owner;
  Task* arrived = ticket.owner;
  if (ticket.id == worker->copying.leaving.get()) {
    if (!any_copying_task.get()) any_copying_task.set(true);
    ticket.owner->flags.fetch_or(Task::kFramesUnknown);
    arrived = record_for(*worker, ticket, task_table.reserve_id(), ticket.sp);
  } else if (ticket.top != 0) {
    arrived = record_for(*worker, ticket, ticket.id, ticket.top);
  }
  worker->end_switch(arrived);
  worker->copying.leaving.set({});
}

}  // namespace fiberscope
