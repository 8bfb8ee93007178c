#include "task_searches.hpp"

namespace fiberscope::inspect {

void TaskSearches::begin(Round round, std::vector<ThreadState> threads,
                         std::vector<WalkedThread> walks) {
  // The first stands for the moments before it too.
  round_ = recording_.status().scans == 0 ? 0 : std::max(round, round_ + 1);
  began_ = Clock::now();
  search_ = std::async(
      std::launch::async, [this, threads = std::move(threads), walks = std::move(walks)] {
        if (searched_.modules.refresh()) searched_.code.emplace(searched_.modules);
        const Moment moment{threads, walks, !std::ranges::all_of(threads, &ThreadState::asleep)};
        return find_parked_tasks(*searched_.code, moment, [this] { return is_cancelled_.load(); });
      });
}

void TaskSearches::collect(std::chrono::nanoseconds wait) {
  constexpr std::chrono::milliseconds kShortestInterval{100};
  if (!search_.valid() || search_.wait_for(wait) != std::future_status::ready) return;
  const ParkedTasks found = search_.get();
  // A search of memory that was being given up has found too few.
  if (!searched_.process.is_gone()) write(found);
  const auto paid_for =
      std::chrono::duration_cast<Clock::duration>((Clock::now() - began_) / budget_);
  due_ = began_ + std::max<Clock::duration>(kShortestInterval, paid_for);
}

void TaskSearches::note_running(TaskId task) {
  if (const auto parked = parked_.find(task); parked != parked_.end())
    parked->second.has_run = true;
}

void TaskSearches::write(const ParkedTasks& found) {
  const std::uint64_t search = ++recording_.status().scans;
  recording_.describe_routines(found);
  std::unordered_map<StackSet::Index, Sample> on_stack;
  for (const ParkedTask& task : found.tasks) {
    const Stack& stack = found.stacks[task.stack];
    const TaskId id = identify_(stack, task);
    const auto [like, is_first] = on_stack.try_emplace(task.stack);
    if (is_first) recording_.set_stack(like->second, stack);
    Sample sample = task.has_moved ? Sample{.drop = DropReason::kResumedDuringWalk} : like->second;
    WaitInfo wait{.object = task.wait.object, .found = task.wait.found};
    if (task.wait.holder) {
      const auto [root, root_sp] = found.root_of_holder(*task.wait.holder);
      wait.holder = identify_({.root = root}, {root_sp});
    }
    sample.wait = recording_.wait_id(wait);
    const auto [known, is_new] = parked_.try_emplace(id);
    const Parked before =
        std::exchange(known->second, {sample.stack, search, task.in_doubt, sample.wait});
    const bool is_same_wait = before.stack == sample.stack && before.in_doubt == task.in_doubt &&
                              before.wait == sample.wait && !before.has_run;
    if (!is_new && (before.search == search || is_same_wait)) continue;
    if (!is_new) recording_.writer().close(id, round_);
    sample.round = round_;
    sample.task = id;
    sample.state = SampleState::kParked;
    sample.open = true;
    sample.in_doubt = task.in_doubt;
    recording_.add(sample);
  }
  std::erase_if(parked_, [&](const auto& entry) {
    if (entry.second.search != search) recording_.writer().close(entry.first, round_);
    return entry.second.search != search;
  });
}

}  // namespace fiberscope::inspect
