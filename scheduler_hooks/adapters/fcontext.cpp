// Every jump becomes an ontop_fcontext whose function is the second half of the switch. So no frame
// of ours stays on a parked stack, and no exception passes through one.
#include "scheduler_hooks/adapters/fcontext_adapter.hpp"

#include <utility>

#include "fcontext_check.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/adapters/stack_room.hpp"

namespace fiberscope {
namespace {

std::uintptr_t address_of(const void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// Says whose context this is. It lies just below the context, which a suspended stack does not use,
// so a switch needs no search.
struct Label {
  Task* task;
  TaskId id;  // The record passes to another task if a new stack is said to cover this one.
  std::uintptr_t check;
};

std::uintptr_t check_for(const void* context, const Task* task) noexcept {
  return address_of(context) ^ address_of(task) ^ StackMark::kScramble;
}

FIBERSCOPE_ON_HOST_STACK void write_label(void* context, Task* task) noexcept {
  Label* label = static_cast<Label*>(context) - 1;
  label->task = task;
  label->id = task != nullptr ? task->id.get() : TaskId{};
  label->check = check_for(context, task);
}

FIBERSCOPE_ON_HOST_STACK inline Task* read_label(const void* context) noexcept {
  const Label* label = static_cast<const Label*>(context) - 1;
  Task* task = label->task;
  if (task == nullptr || label->check != check_for(context, task)) return nullptr;
  return task->id.get() == label->id ? task : nullptr;
}

FIBERSCOPE_ON_HOST_STACK void spend_label(void* context) noexcept {
  static_cast<Label*>(context)[-1].check = 0;
}

// Whether another task's frames have been copied over this one's. Its stack must be mapped.
FIBERSCOPE_ON_HOST_STACK inline bool is_displaced(const Task& task) noexcept {
  return task.origin.get() == Origin::kFound &&
         reinterpret_cast<const StackMark*>(task.stack_high.get())->id != task.id.get();
}

// The label is missing if the task last left for a context that is not tracked.
[[gnu::noinline]] Task* search_for(const Worker& worker, const void* context) noexcept {
  Task* task = task_really_holding(worker, address_of(context));
  if (task == nullptr) return task_copied_back(address_of(context));
  const bool is_new = task->load(std::memory_order_relaxed).state() == TaskState::kNew;
  const std::uintptr_t sp = is_new ? task->stack_high.get() : task->registers.get().sp;
  return sp - address_of(context) < kLargestContext ? task : nullptr;
}

// Boost.Context keeps a fiber's control record just above its stack, passes its address in the
// first jump, and passes it again only in the ontop_fcontext that destroys the fiber.
bool may_be_control_record(const void* data, std::uintptr_t stack_high) noexcept {
  constexpr std::uintptr_t kReach = 256;
  return address_of(data) - stack_high < kReach;
}

FIBERSCOPE_ON_HOST_STACK bool is_exit(const Task& task, const void* data) noexcept {
  return task.origin.get() == Origin::kFoundManaged &&
         may_be_control_record(data, task.stack_high.get()) &&
         reinterpret_cast<const StackMark*>(task.stack_high.get())->first_data == data;
}

[[gnu::always_inline]] inline void finish_switch(Worker& worker, Task* arrived,
                                                 void* left_context) noexcept {
  if (Task* left = worker.running()) write_label(left_context, left);
  worker.end_switch(arrived, std::exchange(worker.jump.leave_as, TaskState::kParked));
}

Transfer arrive(Transfer transfer) {
  Worker& worker = *this_worker;
  const auto function = reinterpret_cast<OnTop>(worker.jump.on_top);
  finish_switch(worker, worker.jump.to, transfer.context);
  return function != nullptr ? function(transfer) : transfer;
}

// Returns the fiber's real entry function. `top` is where the entry function's frame begins.
[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK FiberEntry begin_fiber(std::uintptr_t top,
                                                                  Transfer transfer) noexcept {
  // How far below the mark Boost starts a stack depends on its version.
  std::uintptr_t address = (top + alignof(StackMark) - 1) & ~(alignof(StackMark) - 1);
  while (reinterpret_cast<StackMark*>(address)->seal != StackMark::seal_at(address)) {
    address += alignof(StackMark);
  }
  auto& mark = *reinterpret_cast<StackMark*>(address);
  mark.first_data = transfer.data;
  Task* task = mark.live_task();
  Worker* worker = this_worker;
  if (task != nullptr && worker != nullptr && worker->switching.get() && worker->jump.to == task) {
    worker->jump.to = nullptr;
    worker->jump.priming = may_be_control_record(transfer.data, address);
    task->set_entry_sp(top - 1);
    finish_switch(*worker, task, transfer.context);
  }
  return reinterpret_cast<FiberEntry>(mark.entry);
}

void enter_fiber(Transfer transfer) {
  begin_fiber(processor::caller_stack_pointer(), transfer)(transfer);
}

// Boost.Context enters a new fiber once, and it jumps straight back, empty-handed.
[[gnu::noinline]] void note_priming(Worker& worker, const void* data, OnTop function) noexcept {
  worker.jump.priming = false;
  Task* task = worker.running();
  if (task == nullptr || !task->found() || data != nullptr || function != nullptr) return;
  task->origin.set(Origin::kFoundManaged);
  worker.jump.leave_as = TaskState::kPrimed;
}

Transfer pass_through(void* to, void* data, OnTop function, const Fcontext* real) {
  return function != nullptr ? real->ontop(to, data, function) : real->jump(to, data);
}

[[gnu::noinline]] Transfer switch_in_general(void* to, void* data, OnTop function,
                                             const Fcontext* real) {
  if (adapters_stood_down.get() || function == arrive) [[unlikely]] {
    return pass_through(to, data, function, real);
  }
  Worker* worker = this_or_new_worker();
  if (worker == nullptr) return pass_through(to, data, function, real);

  begin_found_switch(*worker, caller_registers());
  if (worker->jump.priming) [[unlikely]] {
    note_priming(*worker, data, function);
  }
  if (Task* leaving = worker->running(); leaving != nullptr && is_exit(*leaving, data)) {
    if (function != nullptr) end_found_task(*leaving);
  }
  Task* arriving = read_label(to);
  if (arriving != nullptr) spend_label(to);
  if (arriving == nullptr || !arriving->holds(address_of(to)) || is_displaced(*arriving))
      [[unlikely]] {
    arriving = search_for(*worker, to);
  }
  if (arriving == nullptr) [[unlikely]] {
    worker->departure.set(worker->running(), caller_registers());
    worker->end_switch(nullptr, std::exchange(worker->jump.leave_as, TaskState::kParked));
    return pass_through(to, data, function, real);
  }
  worker->jump.to = arriving;
  // ontop_fcontext cannot start a fiber: enter_fiber() is the second half there.
  if (function == nullptr && arriving->load(std::memory_order_relaxed).state() == TaskState::kNew) {
    return real->jump(to, data);
  }
  worker->jump.on_top = reinterpret_cast<void*>(function);
  return real->ontop(to, data, arrive);
}

// Each library that links Boost statically has a copy of its own. Two threads may try one at once.
void check_once(const Fcontext& real) noexcept {
  static constinit std::array<Relaxed<decltype(real.make)>, 16> passed;
  static constinit std::atomic<std::size_t> count;
  if (std::ranges::any_of(passed, [&](const auto& make) { return make.get() == real.make; }))
    return;
  if (const char* fault = FcontextCheck::fault_of(real)) {
    return refuse_layout("Boost.Context", fault);
  }
  passed[count.fetch_add(1) % passed.size()].set(real.make);
}

[[gnu::noinline]] void* make_tracked_fcontext(void* top, std::size_t size, FiberEntry entry,
                                              const Fcontext* real) {
  if (!adapters_stood_down.get()) check_once(*real);
  if (FcontextCheck::is_trial(entry)) return nullptr;
  // Our own entry function comes back here when the wrappers are both linked and preloaded.
  if (adapters_stood_down.get() || !is_trackable_size(size) || size > address_of(top) ||
      entry == enter_fiber) {
    return real->make(top, size, entry);
  }
  const std::uintptr_t low = address_of(top) - size;
  StackMark& mark = mark_stack(low, address_of(top), sizeof(StackMark),
                               reinterpret_cast<void (*)()>(entry), address_of(top));
  void* context = real->make(&mark, address_of(&mark) - low, enter_fiber);
  write_label(context, mark.task);
  return context;
}

}  // namespace

void* fiberscope_fcontext_make(void* top, std::size_t size, FiberEntry entry,
                               const Fcontext* real) {
  void* context = nullptr;
  with_stack_room([&] { context = make_tracked_fcontext(top, size, entry, real); });
  return context;
}

// The usual switch, between two fibers that are known and have run, makes no call and saves no
// register.
[[gnu::noinline]] Transfer fiberscope_fcontext_switch(void* to, void* data, OnTop function,
                                                      const Fcontext* real) {
  const SavedRegisters from = caller_registers();
  Worker* worker = this_worker;
  Task* leaving = worker != nullptr ? worker->running() : nullptr;
  if (leaving == nullptr || !leaving->holds(from.sp) || worker->jump.priming ||
      may_be_control_record(data, leaving->stack_high.get()) || worker->is_waiting() ||
      adapters_stood_down.get() || function == arrive || leaving->has(Task::kSharesStack))
      [[unlikely]] {
    return switch_in_general(to, data, function, real);
  }
  Task* arriving = read_label(to);
  if (arriving == nullptr ||
      arriving->load(std::memory_order_relaxed).state() != TaskState::kParked ||
      is_displaced(*arriving)) [[unlikely]] {
    return switch_in_general(to, data, function, real);
  }
  spend_label(to);
  worker->begin_switch_from(*leaving, from);
  worker->jump.to = arriving;
  worker->jump.on_top = reinterpret_cast<void*>(function);
  return real->ontop(to, data, arrive);
}

}  // namespace fiberscope
