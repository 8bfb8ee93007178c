#include "signals/worker_round.hpp"

#include <algorithm>
#include <thread>
#include <unordered_set>
#include <utility>

#include "signals/confinement.hpp"

namespace fiberscope {

bool WorkerRound::suspend_each_in_reverse(const Tick& tick) {
  if (tick.time >= next_limit_check_) {
    next_limit_check_ = tick.time + std::chrono::milliseconds(20);
    if (confinement::keeps_too_many_descriptors()) {
      for (const auto& sampler : samplers_) sampler->release_descriptors();
    }
  }
  bool has_moved = false;
  follow_workers(tick.first_missed());
  if (sampling_.settings.shuffle) std::ranges::shuffle(samplers_, sampling_.random);
  WorkerSampler* most_overdue = nullptr;
  Clock::time_point due = tick.time;
  for (const auto& sampler : samplers_) {
    if (!sampler->alive()) {
      list_version_.reset();
      continue;
    }
    has_moved |= sampler->sample(tick);
    if (sampler->next_name_check() < due) due = (most_overdue = sampler.get())->next_name_check();
  }
  // A thread's name is in a file, which is too slow to read for more than one in a round.
  if (most_overdue != nullptr) most_overdue->apply_settings(tick.round + 1);
  return has_moved;
}

void WorkerRound::leave_to_timers(const Tick& tick) {
  for (const auto& sampler : samplers_) sampler->leave_to_timer(tick);
}

void WorkerRound::apply_settings(Round next) {
  for (const auto& sampler : samplers_) sampler->apply_settings(next);
}

WorkerSampler* WorkerRound::find(WorkerId id) const {
  const auto found = std::ranges::find(samplers_, id, &WorkerSampler::id);
  return found != samplers_.end() ? found->get() : nullptr;
}

void WorkerRound::on_safepoint(WorkerId worker, Cycles when, TaskId task, const Walk& walk,
                               std::span<const Frame> frames) {
  if (WorkerSampler* sampler = find(worker)) {
    sampler->ticks().record_at_safepoint(when, task, walk, frames);
  }
}

void WorkerRound::record_waiting_ticks(Clock::duration least) {
  for (const auto& sampler : samplers_) sampler->ticks().record_without_frames(least);
}

void WorkerRound::await_answers() {
  // Workers that wait for a core answer as soon as they get one, which takes a few time slices.
  using namespace std::chrono_literals;
  const Clock::time_point deadline = Clock::now() + 50ms;
  const auto unanswered = [](const auto& sampler) {
    return sampler->alive() && sampler->awaits_answer();
  };
  while (std::ranges::any_of(samplers_, unanswered) && Clock::now() < deadline) {
    std::this_thread::sleep_for(100us);
  }
}

void WorkerRound::finish(Round next) {
  await_answers();
  follow_workers(next);
  for (const auto& sampler : samplers_) sampler->finish(next);
  samplers_.clear();
}

void WorkerRound::follow_workers(Round next) {
  const std::uint64_t version = worker_list_version();
  if (std::exchange(list_version_, version) == version) return;

  std::unordered_set<WorkerId> known;
  for (const auto& sampler : samplers_) {
    if (sampler->alive()) {
      known.insert(sampler->id());
      sampler->notice_rename(next);
    } else {
      sampler->finish(next);
    }
  }
  std::erase_if(samplers_, [&](const auto& sampler) { return !known.contains(sampler->id()); });
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    const auto id = worker->id();
    if (!id || known.contains(*id)) continue;
    auto& place = worker->mailboxes[sampling_.recording_slot];
    if (place.load() == nullptr) place.store(Mailbox::create());
    Mailbox* mailbox = place.load();
    if (mailbox == nullptr) {
      list_version_.reset();  // There may be memory next time.
      continue;
    }
    samplers_.push_back(std::make_unique<WorkerSampler>(sampling_, *worker, *id, *mailbox));
    samplers_.back()->apply_settings(next);
  }
  std::ranges::sort(samplers_, std::greater{}, &WorkerSampler::id);
}

}  // namespace fiberscope
