#include "signals/capture.hpp"

namespace fiberscope {

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       StackMemory memory, std::span<Frame> frames) noexcept {
  const bool switching = worker.switching.get();
  const DropReason off_stack = switching ? DropReason::kMidSwitch : DropReason::kUnknownStack;
  const Task* task = worker.running();
  if (task == nullptr) {
    const bool finished = !switching && worker.current.get() != nullptr;
    return {finished ? DropReason::kTaskFinished : off_stack, {}, {}, worker.id()};
  }
  const TaskStack stack = task->stack();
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
  return capture;
}

}  // namespace fiberscope
