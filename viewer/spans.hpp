// Samples as stretches of time, merged where there are more than a page should hold.
#pragma once

#include "analysis/selection.hpp"
#include "annotations.hpp"
#include "call_trees.hpp"

namespace fiberscope {

inline constexpr std::size_t kMostSpans = 2'000'000;

// It covers whole rounds, so that a range in the page holds what --from and --to would select.
struct Span {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint64_t weight_ns = 0;
  std::uint64_t attempts = 0;
  Cycles cycles{};
  TaskId task{};
  std::optional<WorkerId> worker;
  std::uint32_t stack = 0;    // From CallTrees.
  std::uint32_t context = 0;  // From Contexts.
  std::uint32_t wait = 0;
  SampleState state = SampleState::kRunning;
  DropReason drop = DropReason::kNone;
  bool blocked = false;  // See find_blocked_samples().
  bool open = false;     // Any weight beyond its length belongs to its first round.
};

struct Spans {
  std::vector<Span> rows;     // By start, then in cycle-clock order.
  std::uint64_t slot_ns = 0;  // If not zero, like samples within slots this long were merged.
  bool tasks_merged = false;  // One task stands for all that share its name. Contexts are coarse.
};

// Merging changes no total. It leaves more than kMostSpans only if that many differ in more than
// their time and task.
Spans make_spans(const Selection& selection, CallTrees& trees, Contexts& contexts);

// A span for each of the samples, which are the selection's, in the order given. Each weighs one
// period, so that time counts tasks.
Spans make_moment_spans(const Selection& selection, const std::vector<const Sample*>& samples,
                        CallTrees& trees, Contexts& contexts);

}  // namespace fiberscope
