// The turns in which one task, or one pass of an event loop's callbacks, kept a worker too long.
#pragma once

#include "analysis/selection.hpp"

namespace fiberscope {

// Long enough to delay a request noticeably, and many ticks at the default rate.
inline constexpr std::uint64_t kDefaultStallNs = 25'000'000;
// A snapshot must list the stall that caused it.
inline std::uint64_t default_stall_ns(const RunInfo& run) {
  return run.stall_ns != 0 ? std::min(run.stall_ns, kDefaultStallNs) : kDefaultStallNs;
}

enum class StallCause : std::uint8_t { kComputing, kBlocked, kDescheduled };
std::string_view name_of(StallCause cause);

struct Stall {
  TaskId task{};
  WorkerId worker{};
  std::uint64_t start_ns = 0;  // On the grid of rounds.
  std::uint64_t duration_ns = 0;
  // The rest of the duration, beyond these three, is that of dropped samples.
  std::uint64_t computing_ns = 0;
  std::uint64_t blocked_ns = 0;
  std::uint64_t descheduled_ns = 0;
  const Sample* example = nullptr;  // Of the profile's, with the commonest stack.

  [[nodiscard]] StallCause cause() const;
};

// Longest first. A filter chooses among whole stalls: one is kept if any of its samples is.
std::vector<Stall> find_stalls(const Selection& selection, std::uint64_t threshold_ns);

// For each of the selection's samples: whether its worker slept in a call that kept it from other
// tasks, however briefly. A worker that sleeps for lack of work is not blocked.
std::vector<bool> find_blocked_samples(const Selection& selection);

// Whether the recording would show a stall if there had been one. No filter applies.
struct StallEvidence {
  enum class Turns : std::uint8_t {
    kNone,  // No switch was followed, and no event loop was seen.
    kSome,  // Workers were on stacks whose turns are unknown, for long enough to hide a stall.
    kAll,
  };

  Turns turns = Turns::kNone;
  bool ticks_too_far_apart = false;
  bool has_lost_part = false;  // The file filled up, or is damaged.
  // A worker's longest run of dropped samples, if a stall could have begun and ended in it.
  std::uint64_t unsampled_ns = 0;
  // The waits on fibers' stacks that were long enough to be stalls, but were taken for idling.
  std::uint64_t assumed_idle_ns = 0;

  [[nodiscard]] bool complete() const {
    return turns == Turns::kAll && !ticks_too_far_apart && !has_lost_part && unsampled_ns == 0;
  }
};
StallEvidence stall_evidence(const Profile& profile, std::uint64_t threshold_ns);

}  // namespace fiberscope
