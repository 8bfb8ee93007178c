#include <algorithm>
#include <tuple>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/adapters/stack_room.hpp"
#include "scheduler_hooks/adapters/ucontext_adapter.hpp"
#include "scheduler_hooks/processor.hpp"

namespace fiberscope {
namespace {

// makecontext passes whole registers, and a callee ignores arguments beyond its own.
template <std::size_t kCount>
using Arguments = std::array<std::uintptr_t, kCount>;

template <std::size_t kCount>
Arguments<kCount> read_arguments(int count, std::va_list list) noexcept {
  Arguments<kCount> arguments{};
  for (std::size_t i = 0; i < std::min(static_cast<std::size_t>(count), kCount); ++i) {
    arguments[i] = va_arg(list, std::uintptr_t);
  }
  return arguments;
}

constexpr int kTrackedArguments = 12;
// So many travel in registers. A fiber that has no more gets no room for any in its Launch.
constexpr int kFewArguments = 3;

struct Launch {
  StackMark mark;
  ucontext_t* link;
  Arguments<kTrackedArguments> arguments;
};

using Word = std::uintptr_t;
void enter_fiber(Launch* launch, void (*entry)(), TaskId id, Word first, Word second, Word third);
void enter_fiber_with_few(Launch* launch, void (*entry)(), TaskId id, Word first, Word second,
                          Word third);

// A context from getcontext resumes in the program's own code, where no second half will run, so
// it runs early.
void arrive_early_if_needed(Worker& worker, const ucontext_t& to,
                            const SavedRegisters& from) noexcept {
  const std::uintptr_t pc = processor::pc_of(to);
  if (pc == swap_resumes_at.get() || pc == reinterpret_cast<std::uintptr_t>(enter_fiber) ||
      pc == reinterpret_cast<std::uintptr_t>(enter_fiber_with_few)) {
    return;
  }
  worker.departure.set(worker.running(), from);
  worker.end_switch(task_really_holding(worker, processor::stack_pointer_of(to)));
}

[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK void begin_fiber(Launch& launch) noexcept {
  Task* task = revive_by_mark(launch.mark, reinterpret_cast<std::uintptr_t>(&launch));
  if (task != nullptr) {
    task->set_entry_sp(processor::caller_stack_pointer() - 1);
  }
  resume_from_ucontext(task);
}

[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK void end_fiber(const Launch& launch) noexcept {
  if (Task* task = launch.mark.live_task()) end_found_task(*task);
  Worker* worker = this_worker;
  if (worker == nullptr || adapters_stood_down.get() || launch.link == nullptr) return;
  worker->begin_switch({});
  arrive_early_if_needed(*worker, *launch.link, {.sp = reinterpret_cast<std::uintptr_t>(&launch)});
}

[[gnu::noinline]] __attribute__((no_sanitize("address", "undefined"))) void call_with(
    void (*function)(), const Arguments<kTrackedArguments>& a) {
  using Entry = void (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
  reinterpret_cast<Entry>(function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                    a[10], a[11]);
}

FIBERSCOPE_ON_HOST_STACK void renew_mark(StackMark& mark, void (*entry)(), TaskId id) noexcept {
  mark.entry = entry;
  if (mark.id == id) return;
  mark.id = id;
  mark.task = nullptr;
}

// A runtime with a shared stack may make several contexts on it before any runs, and count on the
// C library keeping each one's function and arguments in its registers. So ours travel there too,
// as far as there are registers.
FIBERSCOPE_ON_HOST_STACK void enter_fiber(Launch* launch, void (*entry)(), TaskId id, Word first,
                                          Word second, Word third) {
  renew_mark(launch->mark, entry, id);
  launch->arguments[0] = first;
  launch->arguments[1] = second;
  launch->arguments[2] = third;
  // All are called alike, so that the first can tell where the frames of the others will begin.
  const Arguments<kTrackedArguments> own = {reinterpret_cast<std::uintptr_t>(launch)};
  call_with(reinterpret_cast<void (*)()>(begin_fiber), own);
  call_with(launch->mark.entry, launch->arguments);
  call_with(reinterpret_cast<void (*)()>(end_fiber), own);
}

__attribute__((no_sanitize("address", "undefined"))) void enter_fiber_with_few(
    Launch* launch, void (*entry)(), TaskId id, Word first, Word second, Word third) {
  renew_mark(launch->mark, entry, id);
  begin_fiber(*launch);
  reinterpret_cast<void (*)(Word, Word, Word)>(entry)(first, second, third);
  end_fiber(*launch);
  asm volatile("");  // A tail call would run above the entry, where a walk finds no root.
}

[[gnu::noinline]] void pass_through(MakeContext real, ucontext_t* context, void (*entry)(),
                                    int count, std::va_list list) noexcept {
  constexpr std::size_t kMostInC = 127;
  std::apply([&](auto... arguments) { real(context, entry, count, arguments...); },
             read_arguments<kMostInC>(std::max(count, 0), list));
}

FIBERSCOPE_ON_HOST_STACK bool has_word(std::uintptr_t address, std::uint64_t word) noexcept {
  using AnyWord [[gnu::may_alias]] = std::uint64_t;
  return *reinterpret_cast<const AnyWord*>(address) == word;
}

[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK void make_tracked_ucontext(
    MakeContext real, ucontext_t* context, void (*entry)(), int count,
    std::va_list arguments) noexcept {
  const std::size_t size = context->uc_stack.ss_size;
  if (adapters_stood_down.get() || !is_trackable_size(size) || count < 0 ||
      count > kTrackedArguments) {
    return pass_through(real, context, entry, count, arguments);
  }
  const auto low = reinterpret_cast<std::uintptr_t>(context->uc_stack.ss_sp);
  const bool has_few = count <= kFewArguments;
  auto& launch = reinterpret_cast<Launch&>(
      mark_stack(low, low + size, has_few ? offsetof(Launch, arguments) : sizeof(Launch), entry,
                 reinterpret_cast<std::uintptr_t>(context)));
  launch.mark.can_return = true;
  launch.link = context->uc_link;
  const auto given = read_arguments<kTrackedArguments>(count, arguments);
  if (!has_few) launch.arguments = given;
  context->uc_stack.ss_size = reinterpret_cast<std::uintptr_t>(&launch) - low;
  real(context, reinterpret_cast<void (*)()>(has_few ? enter_fiber_with_few : enter_fiber), 6,
       &launch, entry, launch.mark.id, given[0], given[1], given[2]);
  context->uc_stack.ss_size = size;
  // The fiber runs all the same: its entry needs nothing but the launch.
  if (processor::stack_pointer_of(*context) - low > size) {
    refuse_layout("makecontext", "the stack pointer is not where ucontext_t has it");
  }
}

}  // namespace

constinit Relaxed<std::uintptr_t> swap_resumes_at;

void make_ucontext(MakeContext real, ucontext_t* context, void (*entry)(), int count,
                   std::va_list arguments) noexcept {
  with_stack_room([&] { make_tracked_ucontext(real, context, entry, count, arguments); });
}

Task* leave_for_ucontext(const ucontext_t& to, const SavedRegisters& from) noexcept {
  Worker* worker = adapters_stood_down.get() ? nullptr : this_or_new_worker();
  if (worker == nullptr) return nullptr;
  begin_found_switch(*worker, from);
  Task* leaving = worker->running();
  arrive_early_if_needed(*worker, to, from);
  return leaving;
}

[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK void resume_from_ucontext(Task* task) noexcept {
  Worker* worker = adapters_stood_down.get() ? nullptr : this_or_new_worker();
  if (worker == nullptr) return;
  const std::uintptr_t sp = processor::caller_stack_pointer();
  // Coroutines that share one stack, by copying it, each bring their own mark back.
  const bool is_it = task != nullptr && task->holds(sp) &&
                     (!task->has_mark() || carries_its_mark(*task, has_word));
  worker->end_switch(is_it ? task : task_copied_back(sp));
}

}  // namespace fiberscope
