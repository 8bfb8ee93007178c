#include "analysis/stalls.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "analysis/blind_spots.hpp"
#include "loop_frames.hpp"

namespace fiberscope {
namespace {

// The samples of one worker from one switch, idle or poll to the next.
using Turn = std::vector<const Sample*>;

enum class Hold : std::uint8_t { kHolds, kFree, kCannotTell };

// Tells whether a sample shows its worker being kept from other tasks.
class Holds {
 public:
  explicit Holds(const Profile& profile) : profile_(profile), frames_(find_loop_frames(profile)) {
    for (const Sample& sample : profile.samples) {
      if (sample.worker && (sample.idle || frames_of(sample).dispatches)) {
        idling_is_known_.insert(*sample.worker);
      }
    }
  }

  // The sample must have a worker, here and below.
  [[nodiscard]] Hold of(const Sample& sample) const {
    if (is_free(sample)) return Hold::kFree;
    if (may_await_work(sample)) {
      // If awake there, it may be a busy fiber that wakes a thread, or an idle one just woken.
      return sample.state == SampleState::kSleeping ? Hold::kFree : Hold::kCannotTell;
    }
    if (frames_of(sample).in_uv_run || sample.in_callback || is_in_fiber(sample))
      return Hold::kHolds;
    // A walk that was cut may have stopped short of uv_run.
    const bool whole = sample.end == StackEnd::kRoot || sample.end == StackEnd::kFramePointer;
    return whole ? Hold::kFree : Hold::kCannotTell;
  }

  [[nodiscard]] bool is_assumed_idle(const Sample& sample) const {
    return sample.state == SampleState::kSleeping && !is_free(sample) && may_await_work(sample);
  }

 private:
  [[nodiscard]] LoopFrames frames_of(const Sample& sample) const {
    return frames_[static_cast<std::size_t>(sample.stack)];
  }
  [[nodiscard]] bool is_in_fiber(const Sample& sample) const {
    return sample.task != TaskId{} && !profile_.task(sample.task).is_thread;
  }
  // Where switches go unfollowed, what looks like one turn may be any number of them.
  [[nodiscard]] bool is_free(const Sample& sample) const {
    const LoopFrames frames = frames_of(sample);
    // On its way into a poll or out of it, the process counts it as in a turn.
    const bool polls =
        frames.polls && !(sample.in_callback && sample.state == SampleState::kRunning);
    return sample.unfollowed || sample.idle || polls || frames.dispatches;
  }
  // Many schedulers wait for work on a fiber's stack: an idle fiber's, or that of the last to park.
  [[nodiscard]] bool may_await_work(const Sample& sample) const {
    const LoopFrames frames = frames_of(sample);
    return frames.may_await_work && !frames.awaits_thread &&
           (is_in_fiber(sample) || (sample.in_callback && !frames.in_uv_run)) &&
           !idling_is_known_.contains(*sample.worker);
  }

  const Profile& profile_;
  std::vector<LoopFrames> frames_;
  // Workers whose schedulers say when they idle, or do it in a function that is known by name.
  std::unordered_set<WorkerId> idling_is_known_;
};

// In ticks. A run of drops within one turn hides nothing, since that turn is measured whole.
Round longest_unsampled(const Profile& profile) {
  std::unordered_map<WorkerId, Round> runs;
  Round longest = 0;
  for (const Sample& sample : profile.samples) {
    if (!sample.worker) continue;
    Round& run = runs[*sample.worker];
    if (sample.dropped()) {
      run += sample.ticks;
      continue;
    }
    if (!sample.same_turn) longest = std::max(longest, run);
    run = 0;
  }
  for (const auto& entry : runs) longest = std::max(longest, entry.second);
  return longest;
}

StallEvidence::Turns turns_seen(const Profile& profile, std::uint64_t threshold_ns) {
  using enum StallEvidence::Turns;
  const SwitchCoverage coverage(profile);
  if (coverage.from_outside) return kSome;
  const bool may_hide_one = coverage.unfollowed_ns + coverage.unknown_stack_ns > threshold_ns;
  if (coverage.missed_switches() && may_hide_one) return kSome;
  // An event loop's turns end where it polls, and need no switch.
  return coverage.any_followed || std::ranges::any_of(profile.samples, &Sample::in_callback) ||
                 !find_loop_use(Selection(profile, {})).empty()
             ? kAll
             : kNone;
}

Round end_of(const Sample& sample) { return sample.round + sample.ticks; }

// A round that had to wait for its stack is recorded after later ones.
std::pair<Round, Round> rounds_of(const Turn& turn) {
  Round begin = turn.front()->round;
  Round end = begin;
  for (const Sample* sample : turn) {
    begin = std::min(begin, sample->round);
    end = std::max(end, end_of(*sample));
  }
  return {begin, end};
}

Stall describe(const Turn& turn, std::uint64_t period) {
  const Sample& first = *turn.front();
  const auto [begin, end] = rounds_of(turn);
  Stall stall{.task = first.task, .worker = *first.worker, .start_ns = begin * period};
  stall.duration_ns = (end - begin) * period;
  std::unordered_map<StackId, std::uint64_t> by_stack;
  std::uint64_t most = 0;
  std::uint64_t left_ns = stall.duration_ns;
  std::uint64_t gaps_ns = stall.duration_ns;
  for (const Sample* sample : turn) gaps_ns -= std::min(gaps_ns, sample->ticks * period);
  for (const Sample* sample : turn) {
    // A sample can have the weight of other rounds too: of gaps in its turn, or of earlier turns.
    const std::uint64_t own_ns = std::min(sample->weight_ns, sample->ticks * period);
    const std::uint64_t more_ns = std::min(sample->weight_ns - own_ns, gaps_ns);
    gaps_ns -= more_ns;
    const std::uint64_t ns = std::min(own_ns + more_ns, left_ns);
    left_ns -= ns;
    (sample->state == SampleState::kSleeping ? stall.blocked_ns
     : sample->off_core                      ? stall.descheduled_ns
                                             : stall.computing_ns) += ns;
    if (const std::uint64_t sum = by_stack[sample->stack] += ns; sum >= most) {
      most = sum;
      stall.example = sample;
    }
  }
  return stall;
}

// Turns are found before the filter is applied, since `same_turn` speaks of the sample before.
void keep_selected(const Selection& selection, std::vector<Stall>& stalls) {
  const auto place = [](const Stall& stall) { return std::pair(stall.worker, stall.start_ns); };
  std::ranges::sort(stalls, {}, place);
  std::vector<bool> selected(stalls.size());
  for (const Sample& sample : selection.samples()) {
    if (!sample.worker || sample.dropped()) continue;
    const std::uint64_t time_ns = sample.round * selection.profile().header.period_ns;
    const auto after =
        std::ranges::upper_bound(stalls, std::pair(*sample.worker, time_ns), {}, place);
    if (after == stalls.begin()) continue;
    const Stall& stall = *std::prev(after);
    if (stall.worker == sample.worker && time_ns - stall.start_ns < stall.duration_ns) {
      selected[static_cast<std::size_t>(&stall - stalls.data())] = true;
    }
  }
  std::vector<Stall> kept;
  for (std::size_t i = 0; i < stalls.size(); ++i) {
    if (selected[i]) kept.push_back(stalls[i]);
  }
  stalls = std::move(kept);
}

}  // namespace

std::string_view name_of(StallCause cause) {
  constexpr std::array<std::string_view, 3> kNames = {"computing", "blocked", "descheduled"};
  return kNames.at(static_cast<std::size_t>(cause));
}

StallCause Stall::cause() const {
  if (computing_ns >= std::max(blocked_ns, descheduled_ns)) return StallCause::kComputing;
  return blocked_ns >= descheduled_ns ? StallCause::kBlocked : StallCause::kDescheduled;
}

std::vector<Stall> find_stalls(const Selection& selection, std::uint64_t threshold_ns) {
  const Profile& profile = selection.profile();
  const std::uint64_t period = profile.header.period_ns;
  const Holds holds(profile);
  std::vector<Stall> stalls;
  const auto finish = [&](Turn& turn) {
    if (turn.empty()) return;
    // One tick says nothing of a turn's length, however long the period.
    const auto [begin, end] = rounds_of(turn);
    const Round rounds = end - begin;
    if (rounds > 1 && rounds * period > threshold_ns) stalls.push_back(describe(turn, period));
    turn.clear();
  };

  std::unordered_map<WorkerId, Turn> turns;
  for (const Sample& sample : profile.samples) {
    if (!sample.worker || sample.dropped()) continue;
    Turn& turn = turns[*sample.worker];
    const Hold hold = holds.of(sample);
    // The task can differ within a turn only if a part of the file is missing.
    const bool continues = sample.same_turn && !turn.empty() && turn.back()->task == sample.task;
    if (!continues || hold == Hold::kFree) finish(turn);
    if (hold == Hold::kHolds || (hold == Hold::kCannotTell && continues)) turn.push_back(&sample);
  }
  for (auto& entry : turns) finish(entry.second);

  if (!selection.is_everything()) keep_selected(selection, stalls);
  std::ranges::sort(stalls, {}, [](const Stall& stall) {
    return std::tuple(~stall.duration_ns, stall.start_ns, stall.worker);
  });
  return stalls;
}

std::vector<bool> find_blocked_samples(const Selection& selection) {
  const Holds holds(selection.profile());
  std::vector<bool> blocked;
  blocked.reserve(selection.samples().size());
  for (const Sample& sample : selection.samples()) {
    blocked.push_back(sample.worker && sample.state == SampleState::kSleeping &&
                      !sample.dropped() && holds.of(sample) == Hold::kHolds);
  }
  return blocked;
}

StallEvidence stall_evidence(const Profile& profile, std::uint64_t threshold_ns) {
  const std::uint64_t period = profile.header.period_ns;
  const Loss& unreadable =
      profile.counts.dropped[static_cast<std::size_t>(DropReason::kFileDamaged)];
  StallEvidence evidence{
      .turns = turns_seen(profile, threshold_ns),
      .ticks_too_far_apart = threshold_ns / 2 < period,
      .has_lost_part = profile.header.lost_attempts != 0 || unreadable.count != 0};
  if (const std::uint64_t ns = longest_unsampled(profile) * period; ns > threshold_ns) {
    evidence.unsampled_ns = ns;
  }
  const Holds holds(profile);
  for (const Sample& sample : profile.samples) {
    if (sample.worker && sample.weight_ns > threshold_ns && holds.is_assumed_idle(sample)) {
      evidence.assumed_idle_ns += sample.weight_ns;
    }
  }
  return evidence;
}

}  // namespace fiberscope
