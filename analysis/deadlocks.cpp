#include "analysis/deadlocks.hpp"

#include <algorithm>

#include "analysis/labels.hpp"
#include "analysis/text.hpp"
#include "analysis/waits.hpp"

namespace fiberscope {
namespace {

// Whether it is known that a parked task can be resumed only by the thread that it last ran on.
bool keeps_tasks_on_their_threads(const Profile& profile, const TaskSnapshot& snapshot) {
  if (profile.status.fibers == 0) return true;
  Stacks stacks(profile, {.short_names = true});
  bool is_boost_fiber = false;
  for (std::size_t node = 1; node < profile.nodes.size(); ++node) {
    for (const StackFrame& frame : stacks.frames_at(StackId{node})) {
      if (frame.steals_work) return false;
      is_boost_fiber |= stacks.name(frame.function).starts_with("boost::fibers::");
    }
  }
  std::unordered_map<TaskId, WorkerId> homes;
  for (const Sample& sample : profile.samples) {
    if (sample.worker && sample.task != TaskId{} &&
        homes.try_emplace(sample.task, *sample.worker).first->second != sample.worker) {
      return false;
    }
  }
  // Boost.Fiber's schedulers show in the stack of a thread that idles, but not of one that works.
  const auto may_resume = [&](const TaskGroup& group) {
    const Sample& sample = *group.example;
    const WaitInfo* wait = wait_of(profile, sample);
    if (!sample.worker || (wait != nullptr && wait->owner)) return false;
    const auto frames = stacks.frames(StackKey::of(sample));
    const auto has = [&](std::string_view name) {
      return std::ranges::any_of(
          frames, [&](auto& frame) { return stacks.name(frame.function).starts_with(name); });
    };
    if (has("fiberscope::Listener")) return false;
    return !is_boost_fiber ||
           (!profile.task(sample.task).is_thread && !has("boost::fibers::algo::round_robin"));
  };
  return std::ranges::none_of(snapshot.groups, may_resume);
}

class WaitGraph {
 public:
  WaitGraph(const Profile& profile, const TaskSnapshot& snapshot)
      : profile_(profile), snapshot_(snapshot) {
    for (const TaskGroup& group : snapshot.groups) {
      for (const Sample* sample : group.samples) add(*sample);
    }
    if (!blocked_.empty() && keeps_tasks_on_their_threads(profile, snapshot)) link_threads();
  }

  // A task waits for one other, so a walk that meets an earlier walk has nothing new to find.
  std::vector<Deadlock> cycles() {
    std::vector<Deadlock> found;
    for (const auto& start : waiters_) {
      auto at = waiters_.find(start.first);
      if (at->second.reached_from != TaskId{}) continue;
      for (; at != waiters_.end() && at->second.reached_from == TaskId{};
           at = waiters_.find(at->second.next)) {
        at->second.reached_from = start.first;
      }
      if (at == waiters_.end() || at->second.reached_from != start.first) continue;
      Deadlock& cycle = found.emplace_back(1, at->second.member);
      for (TaskId next = at->second.next; next != at->first; next = waiters_.at(next).next) {
        cycle.push_back(waiters_.at(next).member);
      }
    }
    return found;
  }

 private:
  struct Waiter {
    DeadlockMember member;
    TaskId next{};
    TaskId reached_from{};
  };

  void add(const Sample& sample) {
    if (sample.task == TaskId{}) return;
    if (!sample.worker) parked_[sample.task] = &sample;
    const WaitInfo* wait = wait_of(profile_, sample);
    if (wait == nullptr) return;
    // A task that has been woken may still carry its last wait.
    if (wait->holder != TaskId{} && sample.state == SampleState::kParked &&
        wait->reason != kTimedMutexWait) {
      waiters_[sample.task] = {{&sample, *wait}, wait->holder};
    }
    if (wait->owner && sample.worker && is_settled(sample, *wait))
      blocked_[*sample.worker] = &sample;
  }

  // In a recording, another thread's hold on a mutex is looked at only now and then.
  [[nodiscard]] bool is_settled(const Sample& sample, const WaitInfo& wait) const {
    const std::uint64_t period = profile_.header.period_ns;
    const std::uint64_t least_ns =
        std::max<std::uint64_t>(2 * kRoundsBetweenOwners * period, 50'000'000);
    // A thread that has just got the mutex looks for one tick as if it waited for itself.
    return (wait.owner == sample.worker && sample.ticks > 2) || profile_.is_one_moment() ||
           sample.round * period + least_ns <= snapshot_.time_ns;
  }

  void link_threads() {
    for (const auto& [worker, sample] : blocked_) {
      const WaitInfo& wait = *wait_of(profile_, *sample);
      const auto owner = blocked_.find(*wait.owner);
      const auto holder = parked_.find(wait.holder);
      TaskId next = owner != blocked_.end() ? owner->second->task : TaskId{};
      if (holder != parked_.end() && next != TaskId{}) {
        waiters_[wait.holder] = {{holder->second, {std::string(kWorkerWait), 0, next}}, next};
      }
      if (holder != parked_.end()) next = wait.holder;
      if (next != TaskId{}) waiters_[sample->task] = {{sample, wait}, next};
    }
  }

  const Profile& profile_;
  const TaskSnapshot& snapshot_;
  std::unordered_map<TaskId, Waiter> waiters_;
  std::unordered_map<TaskId, const Sample*> parked_;
  std::map<WorkerId, const Sample*> blocked_;  // On a pthread mutex whose owner is known.
};

// A filter must not hide the thread that could end a wait, nor cut a wait short. So the cycles are
// those of all tasks.
std::vector<Deadlock> cycles_within(const Profile& profile, const TaskSnapshot& selected) {
  std::unordered_map<TaskId, const Sample*> samples;
  for (const TaskGroup& group : selected.groups) {
    for (const Sample* sample : group.samples) samples[sample->task] = sample;
  }
  const TaskSnapshot all =
      snapshot_tasks(Selection(profile, {}), std::min(selected.time_ns, profile.status.time_ns));
  std::vector<Deadlock> cycles = WaitGraph(profile, all).cycles();
  std::erase_if(cycles, [&](const Deadlock& cycle) {
    return std::ranges::any_of(
        cycle, [&](const auto& member) { return !samples.contains(member.sample->task); });
  });
  for (Deadlock& cycle : cycles) {
    for (DeadlockMember& member : cycle) member.sample = samples.at(member.sample->task);
  }
  return cycles;
}

}  // namespace

bool may_have_deadlocks(const Profile& profile) {
  return std::ranges::any_of(profile.waits, [](const auto& entry) {
    return entry.second.holder != TaskId{} || entry.second.owner;
  });
}

std::vector<Deadlock> find_deadlocks(const Selection& selection, const TaskSnapshot& snapshot) {
  const Profile& profile = selection.profile();
  if (!may_have_deadlocks(profile)) return {};
  std::vector<Deadlock> deadlocks = selection.is_everything()
                                        ? WaitGraph(profile, snapshot).cycles()
                                        : cycles_within(profile, snapshot);
  const auto task_of = [](const DeadlockMember& member) { return member.sample->task; };
  for (Deadlock& cycle : deadlocks) {
    std::rotate(cycle.begin(), std::ranges::min_element(cycle, {}, task_of), cycle.end());
  }
  std::ranges::sort(deadlocks, {}, [&](const Deadlock& cycle) { return task_of(cycle.front()); });
  return deadlocks;
}

std::string describe_wait(const Profile& profile, const WaitInfo& wait) {
  if (wait.reason == kJoinWait && wait.found == FoundWait::kJoin && wait.holder != TaskId{}) {
    return "the end of " + task_label(profile, wait.holder);
  }
  std::string text = printable(wait.reason);
  if (wait.object != 0) text += fmt::format(" {:#x}", wait.object);
  if (wait.holder != TaskId{}) return text + ", held by " + task_label(profile, wait.holder);
  return wait.owner ? text + ", held by a task of " + worker_label(profile, wait.owner) : text;
}

}  // namespace fiberscope
