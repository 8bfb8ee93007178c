#include "spans.hpp"

#include <algorithm>

#include "analysis/labels.hpp"
#include "analysis/stalls.hpp"

namespace fiberscope {
namespace {

// With fewer slots than this the timeline says little, and tasks are given up instead.
constexpr std::uint64_t kFewestSlots = 256;

void merge_within_slots(std::vector<Span>& rows, std::uint64_t slot_ns) {
  const auto likeness = [slot_ns](const Span& span) {
    return std::tuple(span.task, span.stack, span.worker, span.state, span.wait, span.context,
                      span.blocked, (span.end_ns - 1) / slot_ns);
  };
  // Rows stay in the order of their slots, and each pass's slots hold whole ones of the last.
  std::size_t kept = 0;
  for (auto begin = rows.begin(); begin != rows.end();) {
    const std::uint64_t slot = begin->start_ns / slot_ns;
    const auto end = std::find_if(
        begin, rows.end(), [&](const Span& span) { return span.start_ns / slot_ns != slot; });
    std::ranges::sort(begin, end, {}, likeness);
    for (const std::size_t first = kept; begin != end; ++begin) {
      if (kept == first || likeness(rows[kept - 1]) != likeness(*begin)) {
        rows[kept++] = *begin;
        continue;
      }
      Span& merged = rows[kept - 1];
      merged.start_ns = std::min(merged.start_ns, begin->start_ns);
      merged.end_ns = std::max(merged.end_ns, begin->end_ns);
      merged.cycles = std::min(merged.cycles, begin->cycles);
      merged.weight_ns += begin->weight_ns;
      merged.attempts += begin->attempts;
      merged.open = false;
    }
  }
  rows.resize(kept);
}

void merge_tasks_by_name(std::vector<Span>& rows, const Profile& profile) {
  Grouper grouper(profile);
  std::unordered_map<std::uint64_t, TaskId> first_of_name;
  for (Span& span : rows) {
    const std::uint64_t name = grouper.value_of(Dimension::kTaskName, {.task = span.task});
    span.task = first_of_name.try_emplace(name, span.task).first->second;
  }
}

void put_in_order(std::vector<Span>& rows) {
  const auto order = [](const Span& span) { return std::pair(span.start_ns, span.cycles); };
  if (!std::ranges::is_sorted(rows, {}, order)) std::ranges::stable_sort(rows, {}, order);
}

void shrink(Spans& spans, const Profile& profile, Contexts& contexts) {
  const std::uint64_t length_ns = spans.rows.back().start_ns - spans.rows.front().start_ns;
  spans.slot_ns = profile.header.period_ns;
  const auto widen_up_to = [&](std::uint64_t longest_ns) {
    while (spans.rows.size() > kMostSpans && spans.slot_ns <= longest_ns / 4) {
      merge_within_slots(spans.rows, spans.slot_ns *= 4);
    }
  };
  widen_up_to(length_ns / kFewestSlots);
  if (spans.rows.size() > kMostSpans) {
    spans.tasks_merged = true;
    merge_tasks_by_name(spans.rows, profile);
    for (Span& span : spans.rows) span.context = contexts.coarsen(span.context);
    merge_within_slots(spans.rows, spans.slot_ns);
    widen_up_to(length_ns * 4);
  }
  put_in_order(spans.rows);
}

// What came after the last chunk that fitted has no samples, only a count and a weight.
Span overflow_span(const Profile& profile, Loss loss, CallTrees& trees) {
  const std::uint64_t period = profile.header.period_ns;
  const std::uint64_t start_ns = profile.status.rounds * period;
  return {.start_ns = start_ns,
          .end_ns = std::max(start_ns + period, profile.duration_ns() / period * period),
          .weight_ns = loss.weight_ns,
          .attempts = loss.count,
          .cycles = profile.status.cycles,
          .stack = trees.row_of({.drop = DropReason::kBufferFull}),
          // Its states are unknown, so it must not pass for running time.
          .state = SampleState::kParked,
          .drop = DropReason::kBufferFull};
}

Span span_of(const Sample& sample, std::uint64_t period, CallTrees& trees, Contexts& contexts) {
  return {.start_ns = sample.round * period,
          .end_ns = (sample.round + sample.ticks) * period,
          .weight_ns = sample.weight_ns,
          .attempts = sample.attempts(),
          .cycles = sample.cycles,
          .task = sample.task,
          .worker = sample.worker,
          .stack = trees.row_of(StackKey::of(sample)),
          .context = contexts.row_of(sample),
          .wait = sample.wait,
          .state = sample.state,
          .drop = sample.drop,
          .open = sample.open};
}

}  // namespace

Spans make_moment_spans(const Selection& selection, const std::vector<const Sample*>& samples,
                        CallTrees& trees, Contexts& contexts) {
  const std::uint64_t period = selection.profile().header.period_ns;
  Spans spans;
  for (const Sample* sample : samples) {
    Span& span = spans.rows.emplace_back(span_of(*sample, period, trees, contexts));
    span.start_ns = 0;
    span.end_ns = span.weight_ns = period;
    span.attempts = 1;
  }
  return spans;
}

Spans make_spans(const Selection& selection, CallTrees& trees, Contexts& contexts) {
  const Profile& profile = selection.profile();
  const std::vector<bool> blocked = find_blocked_samples(selection);
  Spans spans;
  spans.rows.reserve(selection.samples().size() + 1);
  for (const Sample& sample : selection.samples()) {
    spans.rows.push_back(span_of(sample, profile.header.period_ns, trees, contexts));
    spans.rows.back().blocked = blocked[spans.rows.size() - 1];
  }
  if (const Loss loss = selection.overflow(); loss.count != 0) {
    spans.rows.push_back(overflow_span(profile, loss, trees));
  }
  put_in_order(spans.rows);
  if (spans.rows.size() > kMostSpans) shrink(spans, profile, contexts);
  return spans;
}

}  // namespace fiberscope
