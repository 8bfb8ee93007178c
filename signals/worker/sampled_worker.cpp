#include "signals/worker/sampled_worker.hpp"

#include <utility>

#include "signals/worker/unfollowed.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {

SampledWorker::SampledWorker(Sampling& sampling, Worker& worker, WorkerId id, SuspendSlot& slot)
    : sampling_(sampling),
      worker_(worker),
      slot_(slot),
      probe_(worker.tid.get(), sampling.own_descriptors),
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

std::optional<WaitGate::Ticket> SampledWorker::open_call() const {
  const auto ticket = worker_.call.ticket();
  return ticket == distrusted_call_ ? std::nullopt : ticket;
}

Capture SampledWorker::walk_unheld(const Registers& registers) {
  const std::span<std::byte> memory = worker_.alternate_stack.memory();
  const auto alternate = reinterpret_cast<std::uintptr_t>(memory.data());
  const WorkerStop stop{registers, {alternate, alternate + memory.size()}, false};
  const auto attempt = [&] {
    return capture_worker(worker_, stop, shared_code_map::current(), sampling_.room());
  };
  const Capture capture = attempt();
  return capture.walk.met_unknown_code && sampling_.recorder.learn_new_code() ? attempt() : capture;
}

Sample SampledWorker::sample_at(Round round) const {
  return {.cycles = sampling_.clock.now(), .round = round, .worker = info_.id};
}

void SampledWorker::record(Sample sample, Capture capture, std::span<const Frame> frames) {
  if (capture.unfollowed) capture.task = identify_unfollowed(worker_, capture);
  sample.unfollowed = capture.unfollowed;
  if (capture.drop == DropReason::kNone) turns_.follow(sample, capture, open_call().has_value());
  sampling_.recorder.record(sample, capture, frames);
}

void SampledWorker::drop(const Sample& sample, DropReason reason) {
  sampling_.recorder.record(sample, {.drop = reason}, {});
}

}  // namespace fiberscope
