#include "signals/capture.hpp"

namespace fiberscope {

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       StackMemory memory, std::span<Frame> frames,
                       ContextWords::Room& context) noexcept {
  const bool switching = worker.switching.get();
  const DropReason off_stack = switching ? DropReason::kMidSwitch : DropReason::kUnknownStack;
  const Task* task = worker.running();
  if (task == nullptr) {
    const bool finished = !switching && worker.current.get() != nullptr;
    return {finished ? DropReason::kTaskFinished : off_stack, {}, {}, worker.id()};
  }
  const TaskStack stack = worker.stack_owner(*task).stack();
  prefetch_stack(stop.registers.sp(), stack.high);
  const StackBounds bounds = bounds_of(stack, stop.alternate_stack);
  Walk walked = walk(code, stop.registers, bounds, memory, frames);
  // Switch code has registers of two tasks at once, so only a walk that it did not derail counts.
  const auto derailed = [&] {
    return switching && walked.end != WalkEnd::kRoot && walked.end != WalkEnd::kDepthLimit;
  };
  if (walked.on_stack && derailed()) {
    walked = walk(code, registers_of(task->context.get()), bounds, memory, frames);
  }
  if (!walked.on_stack || derailed()) return {off_stack, {}, {}, worker.id()};
  Capture capture{DropReason::kNone, task->identity(), walked, worker.id(), worker.turn()};
  capture.measure_stack(*task, stop.registers.sp());
  capture.context = std::span(context).first(worker.copy_context(task, context.data()).value_or(0));
  return capture;
}

Capture glance_at_worker(const Worker& worker, ContextWords::Room& context) noexcept {
  constexpr int kAttempts = 4;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::uint64_t turn = worker.turn();
    acquire_fence();
    const Task* task = worker.current.get();
    if (task == nullptr) return {DropReason::kUnknownStack, {}, {}, worker.id()};
    // Pairs with the releases in Worker::end_switch() and TaskTable::create().
    const TaskWord word = task->load(std::memory_order_acquire);
    Capture capture{DropReason::kNone, task->identity(), {}, worker.id(), turn};
    const auto size = worker.copy_context(task, context.data());
    acquire_fence();
    if (size && worker.running() == task && task->load(std::memory_order_relaxed) == word &&
        worker.turn() == turn) {
      capture.context = std::span(context).first(*size);
      return capture;
    }
  }
  return {DropReason::kMidSwitch, {}, {}, worker.id()};
}

}  // namespace fiberscope
