#include "signals/sample_observer.hpp"

#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

std::uintptr_t address_of(Frame frame) {
  if (frame.module_id() == 0) return frame.address();
  for (const auto& module : shared_code_map::current().modules()) {
    if (module->id == frame.module_id()) return module->bias + frame.address_in(*module);
  }
  return 0;
}

}  // namespace

ShownSample to_shown_sample(Sampling& sampling, const Sample& sample, const Capture& capture,
                            std::span<const Frame> frames, const WorkerInfo* worker) {
  ShownSample shown{.sample = sample,
                    .task_pointer = capture.task.pointer,
                    .task_name = std::string(capture.task.name.view()),
                    .labels = sampling.recorder.decode_label_set(capture.labels)};
  if (sample.weight_ns == 0) {
    shown.sample.weight_ns = sampling.ns_of(sample.ticks);
  }
  for (const Frame frame : frames) shown.stack.push_back(address_of(frame));
  if (worker != nullptr) {
    shown.tid = worker->tid;
    if (capture.task.origin == Origin::kThread) shown.task_name = worker->name;
    if (worker->foreign && shown.labels.phase.empty()) shown.labels.phase = kForeignPhase;
  }
  return shown;
}

}  // namespace fiberscope
