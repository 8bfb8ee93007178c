#include "collector/event_drain.hpp"

#include <cassert>
#include <utility>

#include "collector/allocation_sampler.hpp"
#include "collector/logged_stack.hpp"
#include "fiberscope/markers.h"
#include "scheduler_hooks/events/event_log.hpp"

namespace fiberscope {
namespace {

std::array<EventDrain*, kMaxConcurrentRecordings> all_drains{};

template <typename Visit>
void for_each_drain(Visit visit) {
  for (EventDrain* drain : all_drains) {
    if (drain != nullptr) visit(*drain);
  }
}

template <typename Visit>
void for_each_ring(Visit visit) {
  if (!event_log::any_ring.load()) return;
  if (EventRing* ring = event_log::shared_ring.load()) visit(*ring, std::optional<WorkerId>());
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (EventRing* ring = worker->events.load()) visit(*ring, worker->id());
  }
}

std::optional<WorkerId> worker_of(std::uint64_t id_plus_one) {
  if (id_plus_one == 0) return std::nullopt;
  return static_cast<WorkerId>(id_plus_one - 1);
}

TraceEvent::Kind trace_kind_of(LoggedEvent::Kind kind) {
  switch (kind) {
    case LoggedEvent::Kind::kSwitch: return TraceEvent::Kind::kSwitch;
    case LoggedEvent::Kind::kWake: return TraceEvent::Kind::kWake;
    case LoggedEvent::Kind::kCreation: return TraceEvent::Kind::kCreate;
    default: return TraceEvent::Kind::kEnd;
  }
}

void read_value(TailReader& tail, MarkerField& field) {
  switch (tail.word()) {
    case FIBERSCOPE_TEXT: field.value = std::string(tail.text()); break;
    case FIBERSCOPE_NUMBER: field.value = std::bit_cast<double>(tail.word()); break;
    case FIBERSCOPE_FLAG: field.value = tail.word() != 0; break;
    default: field.value = static_cast<std::int64_t>(tail.word());
  }
}

}  // namespace

EventDrain::EventDrain(const Settings& settings, std::size_t recording_slot, Recorder& recorder,
                       CycleClock& clock, SafepointSink& safepoints)
    : settings_(settings),
      recording_slot_(recording_slot),
      recorder_(recorder),
      clock_(clock),
      safepoints_(safepoints),
      start_(clock.now()),
      allocations_(recorder.writer()) {
  assert(all_drains.at(recording_slot) == nullptr);
  event_log::use_stack_logger(stack_logger());
  if (!trace::is_on()) {
    for_each_ring([](EventRing& ring, auto) { std::ignore = ring.take_gap(); });
  }
  apply_settings(false);
  all_drains[recording_slot] = this;
  publish_wanted();
}

EventDrain::~EventDrain() {
  all_drains[recording_slot_] = nullptr;
  publish_wanted();
}

void EventDrain::reset_after_fork() noexcept {
  all_drains = {};
  event_log::reset_after_fork();
  publish_wanted();
}

void EventDrain::apply_settings(bool paused) {
  if (settings_.alloc_interval != 0) allocation_sampler::prepare();
  has_sampled_allocations_ |= settings_.alloc_interval != 0;
  drain();
  wanted_ = paused ? Wanted{}
                   : Wanted{settings_.trace, settings_.spawn_stacks, settings_.markers,
                            settings_.alloc_interval};
  if (std::exchange(paused_, paused) && !paused) mark_gap_of_pause();
  publish_wanted();
}

void EventDrain::publish_wanted() noexcept {
  std::uint8_t traced = 0;
  bool markers = false;
  std::uint64_t interval = 0;
  bool in_ns = false;
  for_each_drain([&](const EventDrain& drain) {
    const Wanted& wanted = drain.wanted_;
    traced |= trace::kLoggedEnds;
    if (wanted.trace) traced |= trace::kEverything;
    if (wanted.spawn_stacks) traced |= trace::kSpawnStacks;
    markers |= wanted.markers;
    // Each allocation carries its own interval, so the smallest serves all recordings.
    // Subtracting 1 makes zero, which means off, the largest.
    if (wanted.alloc_interval - 1 < interval - 1) interval = wanted.alloc_interval;
    in_ns |= !drain.clock_.uses_counter();
  });
  event_log::stamp_in_ns.set(in_ns);
  trace::wanted.set(traced);
  __atomic_store_n(&fiberscope_private_markers_on, markers ? 1 : 0, __ATOMIC_RELAXED);
  allocation_sampler::set_interval(interval);
}

bool EventDrain::drain() {
  bool any = false;
  for_each_ring([&](EventRing& ring, auto) {
    ring.drain([&](const LoggedEvent& event, TailReader tail) {
      any = true;
      for_each_drain([&](EventDrain& drain) {
        if (drain.wants(event.kind)) drain.take(event, tail);
      });
    });
    count_losses(ring);
  });
  for_each_drain([](EventDrain& drain) { drain.allocations_.settle(drain.clock_); });
  return any;
}

void EventDrain::count_losses(EventRing& ring) {
  for (std::size_t index = 0; index < static_cast<std::size_t>(Kind::kCount); ++index) {
    const auto kind = static_cast<Kind>(index);
    const std::uint64_t lost = ring.take_lost(kind);
    if (lost == 0) continue;
    for_each_drain([&](EventDrain& drain) {
      if (drain.wants(kind)) drain.lost_[index] += lost;
      if (kind == Kind::kFree) drain.allocations_.note_lost_frees();
    });
  }
}

void EventDrain::finish() {
  drain();
  allocations_.audit(clock_);
  if (paused_) {
    mark_gap_of_pause();
  } else if (wanted_.trace) {
    for_each_ring([&](EventRing& ring, std::optional<WorkerId> worker) {
      if (ring.has_gap()) mark_gap(worker);
    });
  }
  wanted_ = {};
  publish_wanted();
}

void EventDrain::mark_gap_of_pause() {
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (const auto id = worker->id()) mark_gap(id);
  }
}

void EventDrain::mark_gap(std::optional<WorkerId> worker) {
  if (!settings_.trace) return;
  recorder_.writer().add(
      TraceEvent{.cycles = clock_.now(), .worker = worker, .kind = TraceEvent::Kind::kGap});
}

void EventDrain::add_losses_to(Status& status) const {
  const auto lost = [&](Kind kind) { return lost_[static_cast<std::size_t>(kind)]; };
  if (settings_.trace || settings_.spawn_stacks) {
    status.lost_events =
        lost(Kind::kSwitch) + lost(Kind::kWake) + lost(Kind::kCreation) + lost(Kind::kEnd);
  }
  status.lost_markers = lost(Kind::kMarker) + lost(Kind::kCounter);
  status.lost_allocations = lost(Kind::kAllocation);
}

bool EventDrain::wants(Kind kind) const {
  switch (kind) {
    case Kind::kSwitch:
    case Kind::kWake: return wanted_.trace;
    case Kind::kCreation: return wanted_.trace || wanted_.spawn_stacks;
    case Kind::kEnd:
      return wanted_.trace || wanted_.spawn_stacks || wanted_.markers ||
             wanted_.alloc_interval != 0;
    case Kind::kMarker:
    case Kind::kCounter: return wanted_.markers;
    case Kind::kAllocation: return wanted_.alloc_interval != 0;
    case Kind::kFree: return has_sampled_allocations_;
    default: return true;
  }
}

void EventDrain::take(const LoggedEvent& event, TailReader tail) {
  switch (event.kind) {
    case Kind::kMarker: return take_marker(event, tail);
    case Kind::kAllocation: return take_allocation(event, tail);
    case Kind::kSafepoint: return take_safepoint(event, tail);
    case Kind::kCounter: {
      const std::string name(tail.text());
      return recorder_.writer().add_counter(
          name, {cycles_of(event.stamp), std::bit_cast<double>(tail.word())});
    }
    case Kind::kFree: {
      describe(event.task);
      return allocations_.add(
          Free{{cycles_of(event.stamp), event.task.id, worker_of(event.worker)}, tail.word()});
    }
    default: return take_trace(event, tail);
  }
}

void EventDrain::take_trace(const LoggedEvent& event, TailReader tail) {
  Recorder& recorder = recorder_;
  if (event.kind == Kind::kEnd) {
    TaskIdentity identity;
    std::memcpy(static_cast<void*>(&identity), tail.block().data(), sizeof identity);
    recorder.describe(identity);
  } else {
    describe(event.task);
    describe(event.other);
  }
  if (event.kind != Kind::kEnd && !tail.empty()) {
    const bool is_new = event.kind == Kind::kCreation;
    const auto frames = tail.block();
    if (is_new && frames.size() == 1 && wanted_.trace) {
      recorder.writer().add(EntryStack{event.task.id, StackId::kEmpty, true});
    } else if (frames.size() > 1 && wanted_.trace) {
      const auto [stack, end] = intern_logged_stack(recorder, frames);
      if (end <= StackEnd::kFramePointer) {
        recorder.writer().add(EntryStack{is_new ? event.task.id : event.other.id, stack, is_new});
      }
    }
  }
  if (event.kind == Kind::kCreation && wanted_.spawn_stacks && !tail.empty()) {
    recorder.writer().add_spawn_stack(event.task.id,
                                      intern_logged_stack(recorder, tail.block(), 1).first);
  }
  if (!wanted_.trace) return;

  TraceEvent record{.cycles = cycles_of(event.stamp), .worker = worker_of(event.worker)};
  if (event.follows_gap) {
    record.kind = TraceEvent::Kind::kGap;
    recorder.writer().add(record);
  }
  record.kind = trace_kind_of(event.kind);
  record.task = event.task.id;
  record.other = event.other.id;
  record.wait = recorder.wait_id(event.wait_reason, event.wait_object);
  recorder.writer().add(record);
}

void EventDrain::read_origin(const LoggedEvent& event, TailReader& tail, EventOrigin& origin) {
  describe(event.task);
  origin = {cycles_of(event.stamp), event.task.id, worker_of(event.worker),
            recorder_.label_set_id(tail.block())};
  std::tie(origin.stack, origin.end) = intern_logged_stack(recorder_, tail.block());
}

void EventDrain::take_marker(const LoggedEvent& event, TailReader tail) {
  read_origin(event, tail, marker_);
  const std::uint64_t begun = tail.word();
  const std::optional<WorkerId> begun_on = worker_of(tail.word());
  marker_.until.reset();
  if (begun != 0) {
    // It began under another recording, and its length could not be told.
    if (cycles_of(begun) < start_) return;
    marker_.until = marker_.cycles;
    marker_.end_worker = std::exchange(marker_.worker, begun_on);
    marker_.cycles = std::min(marker_.cycles, cycles_of(begun));
  }
  marker_.name = tail.text();
  for (marker_.fields.clear(); !tail.empty();) {
    MarkerField& field = marker_.fields.emplace_back();
    field.key = recorder_.literal(reinterpret_cast<const char*>(tail.word()));
    read_value(tail, field);
  }
  recorder_.writer().add(marker_);
}

void EventDrain::take_allocation(const LoggedEvent& event, TailReader tail) {
  Allocation allocation;
  read_origin(event, tail, allocation);
  allocation.id = tail.word();
  allocation.size = tail.word();
  allocation.weight_bytes = allocation_sampler::weight_of(allocation.size, tail.word());
  const std::uint64_t slot = tail.word();
  allocation.untracked = slot == allocation_sampler::kNoSlot;
  allocations_.add(allocation, slot);
}

void EventDrain::take_safepoint(const LoggedEvent& event, TailReader tail) {
  const std::uint64_t given = tail.word();
  safepoint_frames_.clear();
  while (!tail.empty() && safepoint_frames_.size() < settings_.max_depth) {
    const std::string_view function = tail.text();
    const std::string_view file = tail.text();
    safepoint_frames_.push_back(
        recorder_.named_frame(function, file, static_cast<std::uint32_t>(tail.word())));
  }
  Walk walk{.depth = safepoint_frames_.size()};
  if (walk.depth < given) walk.end = WalkEnd::kDepthLimit;
  safepoints_.on_safepoint(static_cast<WorkerId>(event.worker - 1), cycles_of(event.stamp),
                           event.task.id, walk, safepoint_frames_);
}

// A task that has ended meanwhile is skipped here. The event of its end carries its description.
void EventDrain::describe(const LoggedTask& task) {
  if (task.record == nullptr || recorder_.knows(task.id)) return;
  const TaskIdentity identity = task.record->identity();
  const bool alive = StateWord(task.record->state_word.end_read()).state() != TaskState::kFree &&
                     task.record->id.get() == task.id;
  if (alive) recorder_.describe(identity);
}

Cycles EventDrain::cycles_of(std::uint64_t stamp) const {
  if ((stamp & LoggedEvent::kStampInNs) == 0) return Cycles{stamp};
  return clock_.at(Clock::time_point(Clock::duration(stamp & ~LoggedEvent::kStampInNs)));
}

}  // namespace fiberscope
