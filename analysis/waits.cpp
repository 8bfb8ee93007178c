#include "analysis/waits.hpp"

#include <algorithm>
#include <utility>

#include "analysis/pair_map.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {
namespace {

// Tells which task has a pthread mutex, of which its memory knows only the thread.
class MutexHolders {
 public:
  explicit MutexHolders(const Profile& profile) : profile_(profile) {}

  // Zero unless just one task can be meant.
  TaskId holder_for(const Sample& waiter, const WaitInfo& wait) {
    if (!is_ready_) collect();
    const Round round = waiter.round + waiter.ticks - 1;
    std::vector<TaskId> certain;
    std::vector<TaskId> likely;
    for (const Sample* sample : holding_) {
      const bool is_parked = !sample->worker;
      if (sample->task == waiter.task || sample->round > waiter.round + kRoundsBetweenOwners ||
          round >= sample->round + sample->ticks || (!is_parked && sample->worker != wait.owner)) {
        continue;
      }
      const auto [is_it, may_be_it] = holds(*sample, wait.object);
      if (is_it) certain.push_back(sample->task);
      if (may_be_it) likely.push_back(sample->task);
    }
    if (certain.size() == 1) return certain.front();
    // A running stack is not searched for mutexes, so the owner's might have this one.
    const bool is_only = certain.empty() && likely.size() == 1 && !is_cut_;
    return is_only && sleeps(*wait.owner, round) ? likely.front() : TaskId{};
  }

 private:
  [[nodiscard]] bool sleeps(WorkerId worker, Round round) const {
    const auto after = sleeps_.upper_bound({worker, round});
    return after != sleeps_.begin() && std::prev(after)->first.first == worker &&
           round < std::prev(after)->second;
  }

  void collect() {
    // Bounds the work for each waiter. With more, one is seldom the only candidate.
    constexpr std::size_t kMostHolding = 4096;
    is_ready_ = true;
    std::vector<bool> has_unlock(profile_.nodes.size());
    for (std::size_t node = 1; node < has_unlock.size(); ++node) {
      has_unlock[node] = has_unlock[static_cast<std::size_t>(profile_.nodes[node].caller)] ||
                         profile_.symbols.unlocks.contains(profile_.nodes[node].location);
    }
    for (const Sample& sample : profile_.samples) {
      if (sample.worker && sample.state == SampleState::kSleeping) {
        sleeps_[{*sample.worker, sample.round}] = sample.round + sample.ticks;
      }
      if (sample.state != SampleState::kRunning && !sample.in_doubt &&
          has_unlock[static_cast<std::size_t>(sample.stack)]) {
        holding_.push_back(&sample);
      }
    }
    is_cut_ = holding_.size() > kMostHolding;
    if (!is_cut_) return;
    std::ranges::stable_sort(holding_, std::greater{}, &Sample::ticks);
    holding_.resize(kMostHolding);
  }

  // Whether one of its frames holds that mutex, and whether one holds a mutex that is not known.
  [[nodiscard]] std::pair<bool, bool> holds(const Sample& sample, std::uint64_t mutex) const {
    // A frame that waits for a mutex is going to unlock that too.
    const auto own = profile_.waits.find(sample.wait);
    if (own != profile_.waits.end() && own->second.object == mutex) return {};
    std::pair<bool, bool> found;
    for (StackId id = sample.stack; id != StackId::kEmpty; id = profile_.node(id).caller) {
      const Location frame = profile_.node(id).location;
      const auto unlock = profile_.symbols.unlocks.find(frame);
      const auto module = profile_.modules.find(frame.module);
      if (unlock == profile_.symbols.unlocks.end() || module == profile_.modules.end()) continue;
      found.first |= unlock->second != 0 && unlock->second + module->second.bias == mutex;
      found.second |= unlock->second == 0;
    }
    return found;
  }

  const Profile& profile_;
  bool is_ready_ = false;
  bool is_cut_ = false;
  std::map<std::pair<WorkerId, Round>, Round> sleeps_;  // From their first rounds to their ends.
  std::vector<const Sample*> holding_;
};

class WaitExplainer {
 public:
  explicit WaitExplainer(Profile& profile)
      : profile_(profile),
        stacks_(profile, {.short_names = true}),
        named_(profile.nodes.size()),
        holders_(profile) {
    for (const auto& entry : profile.waits) last_id_ = std::max(last_id_, entry.first);
  }

  void explain(Sample& sample) {
    const auto known = sample.wait != 0 ? profile_.waits.find(sample.wait) : profile_.waits.end();
    const WaitInfo* found = known != profile_.waits.end() ? &known->second : nullptr;
    if (found != nullptr && !found->reason.empty()) return;
    const Named& named = named_in(sample.stack);
    if (found == nullptr && named.reason == nullptr) return;
    const auto [id, is_new] = ids_.try_emplace(
        {sample.wait, static_cast<std::uint64_t>(sample.stack) * 2 + (sample.worker ? 1 : 0)});
    if (!is_new && (found == nullptr || !found->owner)) {
      sample.wait = id->second;
      return;
    }
    WaitInfo wait = sample.worker ? of_thread(sample, named, found) : of_task(named, found);
    if (!wait.reason.empty()) {
      const auto [same, is_first] = by_value_.try_emplace(wait, last_id_ + 1);
      if (is_first) profile_.waits[++last_id_] = std::move(wait);
      id->second = same->second;
    }
    sample.wait = id->second;
  }

 private:
  struct Named {
    bool is_known = false;
    bool is_in_boost_fiber = false;
    const std::string* reason = nullptr;
  };

  // The outermost of the runtime's calls is the one that the program made: a future waits by a
  // condition variable. But either may be held up by a mutex on its way.
  const Named& named_in(StackId stack) {
    Named& named = named_[static_cast<std::size_t>(stack)];
    if (std::exchange(named.is_known, true)) return named;
    bool has_left_runtime = false;
    for (StackId id = stack; id != StackId::kEmpty && !has_left_runtime;
         id = profile_.node(id).caller) {
      for (const StackFrame& frame : stacks_.frames_at(id)) {
        named.is_in_boost_fiber |= stacks_.name(frame.function).starts_with("boost::fibers::");
        has_left_runtime |=
            frame.role == Role::kPlain && frame.wait_reason == nullptr && named.reason != nullptr;
        const bool is_final = named.reason != nullptr && named.reason->ends_with(kMutexWait);
        if (frame.wait_reason != nullptr && !is_final && !has_left_runtime)
          named.reason = frame.wait_reason;
      }
    }
    return named;
  }

  static WaitInfo of_task(const Named& named, const WaitInfo* found) {
    WaitInfo wait{named.reason != nullptr && *named.reason != kPthreadMutexWait ? *named.reason
                                                                                : ""};
    if (found == nullptr || !named.is_in_boost_fiber) return wait;
    // Without debug information, what was inlined into the program has no name.
    if (wait.reason.empty()) wait.reason = "wait queue";
    wait.object = found->object;
    wait.found = found->found;
    const bool is_mutex = wait.reason == kMutexWait || wait.reason == kTimedMutexWait;
    if ((is_mutex && found->found == FoundWait::kMutex) ||
        (wait.reason == kJoinWait && found->found == FoundWait::kJoin)) {
      wait.holder = found->holder;
    }
    return wait;
  }

  WaitInfo of_thread(const Sample& sample, const Named& named, const WaitInfo* found) {
    if (named.reason == nullptr || *named.reason != kPthreadMutexWait) return {};
    WaitInfo wait = found != nullptr ? *found : WaitInfo{};
    wait.reason = kPthreadMutexWait;
    if (wait.owner) wait.holder = holders_.holder_for(sample, wait);
    return wait;
  }

  Profile& profile_;
  Stacks stacks_;
  std::vector<Named> named_;  // By node.
  MutexHolders holders_;
  std::uint32_t last_id_ = 0;
  PairMap ids_;  // By the wait that was written, and the stack.
  std::map<WaitInfo, std::uint32_t> by_value_;
};

}  // namespace

void explain_waits(Profile& profile) {
  WaitExplainer explainer(profile);
  for (Sample& sample : profile.samples) {
    if (sample.state == SampleState::kParked || sample.state == SampleState::kSleeping) {
      explainer.explain(sample);
    }
  }
  std::erase_if(profile.waits, [](const auto& entry) {
    return entry.second.reason.empty() && entry.second.found != FoundWait::kNone;
  });
}

}  // namespace fiberscope
