#include "signals/event_drain.hpp"

#include "scheduler_hooks/errno_guard.hpp"
#include "signals/processor.hpp"
#include "signals/shared_code_map.hpp"

namespace fiberscope {
namespace {

using Kind = TraceEvent::Kind;

std::size_t walk_spawner(const Task& parent, const SavedContext& from, EventRing& ring) noexcept {
  struct Job {
    const Task& parent;
    const SavedContext& from;
    EventRing& ring;
    std::size_t depth = 0;
  } job{parent, from, ring};
  const auto run = [](void* raw) {
    Job& self = *static_cast<Job*>(raw);
    const shared_code_map::Pin pin;
    // The first is the hook's own.
    std::array<Frame, 1 + EventRing::kMostWords> frames;
    self.depth = walk(pin.map(), registers_of(self.from), bounds_of(self.parent.stack()),
                      StackMemory(), frames)
                     .depth;
    self.depth -= std::min<std::size_t>(self.depth, 1);
    std::memcpy(self.ring.more.data(), &frames[1], self.depth * sizeof(Frame));
  };
  const ErrnoGuard errno_guard;
  processor::fiberscope_call_on_stack(&job, run, ring.walk_stack.data() + ring.walk_stack.size());
  return job.depth;
}

template <typename Visit>
void for_each_ring(Visit visit) {
  if (EventRing* ring = trace::shared_ring.load()) visit(*ring, std::optional<WorkerId>());
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (EventRing* ring = worker->events.load()) visit(*ring, worker->id());
  }
}

Kind kind_of(LoggedEvent::Kind kind) {
  switch (kind) {
    case LoggedEvent::Kind::kSwitch: return Kind::kSwitch;
    case LoggedEvent::Kind::kWake: return Kind::kWake;
    case LoggedEvent::Kind::kCreation: return Kind::kCreate;
    case LoggedEvent::Kind::kEnd: break;
  }
  return Kind::kEnd;
}

}  // namespace

EventDrain::EventDrain(Sampling& sampling) : sampling_(sampling) {
  if (trace::wants_creations()) throw UserError("another recording is tracing this process");
  for_each_ring([](EventRing& ring, auto) {
    ring.drain([](const LoggedEvent&, auto) {});
    std::ignore = ring.take_lost();
    std::ignore = ring.take_gap();
  });
  trace::stamp_in_ns.set(!sampling.clock.uses_counter());
  if (sampling.settings.spawn_stacks) trace::spawn_walk.set(walk_spawner);
  trace::on.set(sampling.settings.trace);
}

void EventDrain::drain() {
  trace::stamp_in_ns.set(!sampling_.clock.uses_counter());
  for_each_ring([&](EventRing& ring, auto) {
    ring.drain([&](const LoggedEvent& event, auto words) { take(event, words); });
    lost_ += ring.take_lost();
  });
}

void EventDrain::finish() {
  trace::turn_off();
  drain();
  for_each_ring([&](EventRing& ring, std::optional<WorkerId> worker) {
    if (!ring.take_gap() || !sampling_.settings.trace) return;
    sampling_.recorder.writer().add(
        TraceEvent{.cycles = sampling_.clock.now(), .worker = worker, .kind = Kind::kGap});
  });
}

void EventDrain::take(const LoggedEvent& event, std::span<const std::uint64_t> words) {
  Recorder& recorder = sampling_.recorder;
  if (event.kind == LoggedEvent::Kind::kEnd) {
    TaskIdentity identity;
    std::memcpy(static_cast<void*>(&identity), words.data(), sizeof identity);
    recorder.describe(identity);
  } else {
    describe(event.task);
    describe(event.other);
  }
  if (event.kind == LoggedEvent::Kind::kCreation && !words.empty()) {
    std::array<Frame, EventRing::kMostWords> frames;
    std::memcpy(static_cast<void*>(frames.data()), words.data(), words.size_bytes());
    recorder.writer().add_spawn_stack(event.task.id,
                                      recorder.intern(std::span(frames).first(words.size())));
  }
  if (!sampling_.settings.trace) return;

  TraceEvent record{.cycles = Cycles{event.stamp}};
  if (event.stamped_in_ns) {
    record.cycles = sampling_.clock.at(Clock::time_point(Clock::duration(event.stamp)));
  }
  if (event.worker != 0) record.worker = WorkerId{event.worker - 1};
  if (event.follows_gap) {
    record.kind = Kind::kGap;
    recorder.writer().add(record);
  }
  record.kind = kind_of(event.kind);
  record.task = event.task.id;
  record.other = event.other.id;
  record.wait = recorder.wait_id(event.wait_reason, event.wait_object);
  recorder.writer().add(record);
}

// One that has ended meanwhile is described by the event of its end.
void EventDrain::describe(const LoggedTask& task) {
  if (task.record == nullptr || sampling_.recorder.knows(task.id)) return;
  const TaskIdentity identity = task.record->identity();
  acquire_fence();
  const bool alive = task.record->load(std::memory_order_acquire).phase() != Phase::kFree &&
                     task.record->id.get() == task.id;
  if (alive) sampling_.recorder.describe(identity);
}

}  // namespace fiberscope
