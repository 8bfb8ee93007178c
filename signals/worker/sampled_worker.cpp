#include "signals/worker/sampled_worker.hpp"

#include <utility>

#include "signals/worker/unfollowed.hpp"
#include "stackwalk/lost_frame_pointer.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {

SampledWorker::SampledWorker(Sampling& sampling, Worker& worker, WorkerId id, Mailbox& mailbox)
    : sampling_(sampling),
      worker_(worker),
      mailbox_(mailbox),
      probe_(worker.tid.get()),
      info_{.id = id, .tid = static_cast<std::uint32_t>(worker.tid.get())},
      cpu_clock_(worker.cpu_clock.get()) {}

void SampledWorker::describe() {
  std::string name(worker_.name.get().view());
  if (name.empty()) name = probe_.name().value_or(info_.name);
  info_.exited |= !read_cpu_ns(cpu_clock_);
  if (!alive()) return;
  const bool foreign = worker_.is_foreign();
  if (is_described_ && name == info_.name && foreign == info_.foreign) return;
  is_described_ = true;
  info_.name = std::move(name);
  info_.foreign = foreign;
  sampling_.recorder.writer().add(info_);
}

void SampledWorker::finish(bool was_sampled) {
  if (was_sampled && alive()) read_cpu();
  if (alive() && !worker_.is_foreign()) info_.foreign = false;
  if (info_.exited) reclaim_worker(worker_, info_.id);
  info_.exited = !alive();
  sampling_.recorder.writer().add(info_);
}

std::optional<std::uint64_t> SampledWorker::read_cpu() {
  const auto cpu_ns = read_cpu_ns(cpu_clock_);
  // A thread that left by the bare system call ran no destructor.
  info_.exited |= !cpu_ns;
  if (cpu_ns && last_cpu_ns_) info_.cpu_ns += *cpu_ns - std::min(*cpu_ns, *last_cpu_ns_);
  if (cpu_ns) last_cpu_ns_ = cpu_ns;
  return cpu_ns;
}

Turn SampledWorker::current_turn() const {
  const Task* task = worker_.current.get();
  return {task != nullptr ? task->id.get() : TaskId{}, worker_.turn()};
}

Capture SampledWorker::walk_unheld(const Registers& registers) {
  const std::span<std::byte> memory = worker_.alternate_stack.memory();
  const auto alternate = reinterpret_cast<std::uintptr_t>(memory.data());
  const WorkerStop stop{registers, {alternate, alternate + memory.size()}};
  const auto attempt = [&] {
    return capture_worker(worker_, stop, shared_code_map::current(), sampling_.room());
  };
  const Capture capture = attempt();
  return capture.walk.met_unknown_code && sampling_.recorder.learn_new_code() ? attempt() : capture;
}

Sample SampledWorker::sample_at(Round round) const {
  return {.cycles = sampling_.clock.now(), .round = round, .worker = info_.id};
}

Capture SampledWorker::walk_blocked(const ThreadProbe::Blocked& blocked) {
  Registers registers = Registers::at(InterruptedAddress{blocked.pc}, blocked.sp, 0);
  const Capture capture = walk_unheld(registers);
  if (capture.walk.end != WalkEnd::kMissingRegister) return capture;
  const Task* task = worker_.running();
  const bool is_known = task != nullptr && !capture.unfollowed;
  const StackBounds bounds = is_known ? bounds_of(worker_.stack_owner(*task))
                                      : StackBounds{.range = {0, UINTPTR_MAX}, .estimated = true};
  registers.values[processor::kFp] =
      find_lost_frame_pointer(shared_code_map::current(), capture.walk.last_frame, bounds,
                              StackMemory(own_memory(), sampling_.scratch), sampling_.frames);
  Capture again = walk_unheld(registers);
  if (again.walk.end == WalkEnd::kRoot) again.walk.end = WalkEnd::kFramePointer;
  return again;
}

void SampledWorker::record(Sample sample, Capture capture, std::span<const Frame> frames,
                           bool may_await_work) {
  if (capture.unfollowed) capture.task = identify_unfollowed(worker_, capture);
  sample.unfollowed = capture.unfollowed;
  if (capture.drop == DropReason::kNone) turns_.follow(sample, capture, may_await_work);
  recorded_until_ = std::max(recorded_until_, sample.round + sample.ticks);
  sampling_.recorder.record(sample, capture, frames);
}

Cycles SampledWorker::stamp_of_missed(Round round) const {
  // Higher ids come first. The middle of the round keeps it clear of the stamps of the rounds
  // around.
  const auto period = sampling_.settings.period();
  const Cycles middle =
      sampling_.clock.at(sampling_.start + period * static_cast<std::int64_t>(round) + period / 2);
  constexpr std::uint64_t kMostApart = 1024;
  return Cycles{static_cast<std::uint64_t>(middle) -
                static_cast<std::uint64_t>(info_.id) % kMostApart};
}

void SampledWorker::drop(Round first, Round count, DropReason reason, SampleState state) {
  Sample sample = sample_at(first);
  sample.ticks = count;
  sample.state = state;
  sampling_.recorder.record(sample, {.drop = reason}, {});
}

}  // namespace fiberscope
