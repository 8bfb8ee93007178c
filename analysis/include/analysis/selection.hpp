// The samples, markers and allocations that a report or an export is about.
#pragma once

#include <limits>

#include "analysis/merge.hpp"
#include "analysis/weight.hpp"
#include "recording/thread_mask.hpp"
#include "recording/time_range.hpp"

namespace fiberscope {

// Comma-separated items: a task id, a range of ids, a task pointer (0x...) or a shell pattern on
// the name. `name:` forces the last kind.
class TaskMask {
 public:
  TaskMask() = default;
  // Throws UserError.
  explicit TaskMask(std::string_view text);

  [[nodiscard]] bool is_everything() const {
    return ids_.empty() && pointers_.empty() && patterns_.empty();
  }
  [[nodiscard]] bool contains(const Profile& profile, TaskId task) const;

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ids_;
  std::vector<std::uint64_t> pointers_;
  std::vector<std::string> patterns_;
};

// A bit for each SampleState. Throws UserError.
unsigned parse_states(std::string_view text);

// "KEY=PATTERN", or "KEY" for any value.
struct LabelPattern {
  // Throws UserError.
  explicit LabelPattern(std::string_view text);

  std::string key;
  std::string value;
};

// The name that stands for no phase in a list of them.
inline constexpr std::string_view kNoPhase = "none";
// Throws UserError.
std::vector<std::string> parse_phases(std::string_view text);
// Whether the program named any phase. Threads outside the scheduler are in the phase "foreign" in
// every recording, so they do not count.
bool has_phases(const Profile& profile);
// Whether some threads are foreign and some are not.
bool has_outsiders(const Profile& profile);

// What the weights of a selection are.
enum class Measure : std::uint8_t {
  kTime,
  kAllocated,  // Bytes allocated within the time range.
  // Those of them that were not freed within it. If the range has no start, also those that were
  // live when a ring or a rolled file began.
  kLive,
};

// Markers and allocations count as running.
struct Filter {
  ThreadMask threads;  // A task on no worker passes only if it is pinned to one of these.
  TaskMask tasks;
  unsigned states = ~0U;
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = std::numeric_limits<std::uint64_t>::max();
  std::string function;              // A FunctionPattern that some frame must match.
  std::string zone;                  // A shell pattern that one of the open zones must match.
  std::vector<LabelPattern> labels;  // All must match.
  std::vector<std::string> phases;
  Measure measure = Measure::kTime;

  [[nodiscard]] bool asks_about_label_sets() const {
    return !zone.empty() || !labels.empty() || !phases.empty();
  }
  // The spans of a trace have no stack and no label set.
  [[nodiscard]] bool suits_spans() const { return function.empty() && !asks_about_label_sets(); }
  [[nodiscard]] TimeRange time_range() const { return {from_ns, to_ns}; }
  [[nodiscard]] bool has_time_range() const { return from_ns != 0 || to_ns != Filter().to_ns; }
};

// For code that groups or unfolds samples. It is running, and has no ticks or weight.
Sample as_sample(const EventOrigin& origin);

class Selection {
 public:
  // They throw UserError.
  Selection(const Profile& profile, const Filter& filter);
  Selection(const Merged& merged, const Filter& filter);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const Filter& filter() const { return filter_; }
  // In cycle-clock order. One that reaches outside the time range is cut to it.
  // If the measure is bytes, they stand for allocations and have no time; see weight_of().
  [[nodiscard]] const std::vector<Sample>& samples() const {
    return filtered_ ? *filtered_ : profile_.samples;
  }
  [[nodiscard]] Weight::Unit unit() const {
    return is_of_bytes() ? Weight::Unit::kBytes : Weight::Unit::kNanoseconds;
  }
  // `sample` must be an element of samples(), not a copy, if the unit is bytes.
  [[nodiscard]] Weight weight_of(const Sample& sample) const {
    return {is_of_bytes() ? allocation_of(sample).weight_bytes : sample.weight_ns, unit()};
  }
  // The attempts that one of samples() stands for, or an estimate of the allocations.
  [[nodiscard]] double count_of(const Sample& sample) const;
  [[nodiscard]] bool is_of_bytes() const { return filter_.measure != Measure::kTime; }
  [[nodiscard]] bool is_everything() const { return is_everything_; }
  // What a full buffer lost has no samples, and so belongs only to an unfiltered selection.
  [[nodiscard]] Loss overflow() const;

  // In cycle-clock order. An interval that reaches into the time range is kept whole.
  [[nodiscard]] const std::vector<const Marker*>& markers() const { return markers_; }
  // In cycle-clock order: all that existed at some moment of the time range.
  [[nodiscard]] const std::vector<const Allocation*>& allocations() const { return allocations_; }
  // Whether one of those is live, from when it is made until it is freed. One that was made before
  // the start of the time range never is. Every figure and graph of live memory rests on this.
  [[nodiscard]] bool is_ever_live(const Allocation& allocation) const;
  // Whether one of those counts towards Measure::kAllocated or Measure::kLive.
  [[nodiscard]] bool counts_as(Measure measure, const Allocation& allocation) const;
  // The end of the time range, or of the recording if that is earlier.
  [[nodiscard]] std::uint64_t end_ns() const {
    return std::min(filter_.to_ns, profile_.duration_ns());
  }

  [[nodiscard]] const std::vector<ProcessInfo>& processes() const { return processes_; }

 private:
  void select_allocations_as_samples();
  [[nodiscard]] const Allocation& allocation_of(const Sample& sample) const {
    return *stands_for_.at(static_cast<std::size_t>(&sample - filtered_->data()));
  }

  const Profile& profile_;
  Filter filter_;
  bool is_everything_;
  std::vector<ProcessInfo> processes_;
  std::optional<std::vector<Sample>> filtered_;
  std::vector<const Allocation*> stands_for_;  // Beside `filtered_`, if the unit is bytes.
  std::vector<const Marker*> markers_;
  std::vector<const Allocation*> allocations_;
};

}  // namespace fiberscope
