#include "scheduler_hooks/events/trace.hpp"

#include "scheduler_hooks/events/event_log.hpp"

namespace fiberscope::trace {

using namespace event_log;

constinit Relaxed<std::uint8_t> wanted;

void log_switch(Worker& worker, const Task* arrived, const Task* left) noexcept {
  put(&worker, Kind::kSwitch, arrived, [&](LoggedEvent& event, TailWriter&, EventRing&) {
    if (left == nullptr) return;
    event.other = logged(left);
    event.wait_reason = left->wait_reason.get();
    event.wait_object = left->wait_object.get();
  });
}

void log_wake(const Task& task) noexcept {
  put(this_worker, Kind::kWake, &task,
      [](LoggedEvent& event, TailWriter&, EventRing&) { event.other = logged(running_task()); });
}

void log_creation(const Task& task, const SavedRegisters& from) noexcept {
  constexpr std::size_t kDepth = 1 + 64;  // The first frame is the hook's own.
  const Task* parent = creator_of(task.origin.get());
  put(this_worker, Kind::kCreation, &task,
      [&](LoggedEvent& event, TailWriter& tail, EventRing& ring) {
        event.other = logged(parent);
        if (parent == nullptr || (wanted.get() & kSpawnStacks) == 0) return;
        put_stack(&this_worker->stack_owner(*parent), from, kDepth, tail, ring);
      });
}

void log_end(const Task& task) noexcept {
  put(this_worker, Kind::kEnd, &task, [&](LoggedEvent&, TailWriter& tail, EventRing&) {
    tail.block([identity = task.identity()](std::uint64_t* out) {
      std::memcpy(out, &identity, sizeof identity);
      return sizeof identity / sizeof *out;
    });
  });
}

}  // namespace fiberscope::trace
