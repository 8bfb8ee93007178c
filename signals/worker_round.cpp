#include "signals/worker_round.hpp"

#include <algorithm>
#include <thread>
#include <unordered_set>
#include <utility>

namespace fiberscope {

void WorkerRound::take(const Tick& tick) {
  follow_workers(tick.first_missed());
  if (sampling_.settings.shuffle) std::ranges::shuffle(lanes_, sampling_.random);
  WorkerLane* most_overdue = nullptr;
  Clock::time_point due = tick.time;
  for (const auto& lane : lanes_) {
    if (!lane->alive()) {
      list_version_.reset();
      continue;
    }
    lane->visit(tick);
    if (lane->next_name_check() < due) due = (most_overdue = lane.get())->next_name_check();
  }
  // A thread's name is in a file, which is too slow to read for more than one in a round.
  if (most_overdue != nullptr) most_overdue->reconsider(tick.round + 1);
}

void WorkerRound::reconsider(Round next) {
  for (const auto& lane : lanes_) lane->reconsider(next);
}

WorkerLane* WorkerRound::find(WorkerId id) const {
  const auto found = std::ranges::find(lanes_, id, &WorkerLane::id);
  return found != lanes_.end() ? found->get() : nullptr;
}

void WorkerRound::record_waiting_ticks(Clock::duration least) {
  for (const auto& lane : lanes_) lane->ticks().record_without_frames(least);
}

void WorkerRound::await_answers() {
  // Workers that wait for a core answer as soon as they get one.
  using namespace std::chrono_literals;
  const Clock::time_point deadline = Clock::now() + 50ms;
  const auto unanswered = [](const auto& lane) { return lane->alive() && lane->awaits_answer(); };
  while (std::ranges::any_of(lanes_, unanswered) && Clock::now() < deadline) {
    std::this_thread::sleep_for(100us);
  }
}

void WorkerRound::finish(Round next) {
  await_answers();
  follow_workers(next);
  for (const auto& lane : lanes_) lane->finish(next);
  lanes_.clear();
}

void WorkerRound::follow_workers(Round next) {
  const std::uint64_t version = worker_list_version();
  if (std::exchange(list_version_, version) == version) return;

  std::unordered_set<WorkerId> known;
  for (const auto& lane : lanes_) {
    if (lane->alive()) {
      known.insert(lane->id());
      lane->notice_rename(next);
    } else {
      lane->finish(next);
    }
  }
  std::erase_if(lanes_, [&](const auto& lane) { return !known.contains(lane->id()); });
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    const auto id = worker->id();
    if (!id || known.contains(*id)) continue;
    auto& seat = worker->samplers[sampling_.seat];
    if (seat.load() == nullptr) seat.store(SuspendSlot::create());
    SuspendSlot* slot = seat.load();
    if (slot == nullptr) continue;
    lanes_.push_back(std::make_unique<WorkerLane>(sampling_, *worker, *id, *slot));
    lanes_.back()->reconsider(next);
  }
  std::ranges::sort(lanes_, std::greater{}, &WorkerLane::id);
}

}  // namespace fiberscope
