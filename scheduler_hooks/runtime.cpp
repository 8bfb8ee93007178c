// As in markers.cpp, none of these may be inlined.
#include "fiberscope/runtime.h"

#include "scheduler_hooks/events/event_log.hpp"

using namespace fiberscope;

[[gnu::noinline]] const char* fiberscope_phase(const char* name) {
  Worker* worker = this_or_new_worker();
  if (worker == nullptr) return nullptr;
  const char* before = worker->runtime_phase.get();
  worker->runtime_phase.set(name);
  return before;
}

[[gnu::noinline]] void fiberscope_safepoint_mode(int on) {
  Worker* worker = this_or_new_worker();
  if (worker == nullptr) return;
  worker->declared.set(true);
  worker->at_safepoints_only.set(on != 0);
}

[[gnu::noinline]] uint32_t fiberscope_ticks_due() {
  return this_worker != nullptr ? this_worker->ticks_due.load(std::memory_order_relaxed) : 0;
}

[[gnu::noinline]] void fiberscope_safepoint(const fiberscope_frame* frames, size_t count) {
  Worker* worker = this_worker;
  if (fiberscope_ticks_due() == 0) return;
  worker->ticks_due.store(0, std::memory_order_relaxed);
  event_log::put(worker, event_log::Kind::kSafepoint, worker->running(),
                 [&](LoggedEvent&, TailWriter& tail, EventRing&) {
                   constexpr std::size_t kLargestFrame = 2 * TailWriter::kMostTextWords + 1;
                   tail.word(frames != nullptr ? count : 0);
                   for (std::size_t i = 0; frames != nullptr && i < count &&
                                           tail.size() + kLargestFrame <= TailWriter::kMostWords;
                        ++i) {
                     tail.text(frames[i].function);
                     tail.text(frames[i].file);
                     tail.word(frames[i].line);
                   }
                 });
}
