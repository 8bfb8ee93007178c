// Each task's life as exact spans, from the events of a recording made with --trace.
#pragma once

#include <functional>

#include "analysis/selection.hpp"

namespace fiberscope {

enum class SpanKind : std::uint8_t {
  kRunning,
  kReady,
  kParked,   // Also a task not yet started, and one that is ready without the scheduler saying so.
  kUnknown,  // Before its first event, or where a lost event may have changed its state.
  kCount,
};
std::string_view name_of(SpanKind kind);

struct TaskSpan {
  TaskId task{};
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  SpanKind kind = SpanKind::kUnknown;
  bool then_ran = false;           // Ready up to its arrival, and so a scheduling delay.
  std::optional<WorkerId> worker;  // Where it ran, or where it then ran.
  std::uint32_t wait = 0;          // Parked: the id of a WaitInfo, or zero.
  TaskId woken_by{};               // Ready: itself after a yield, and zero if no task did it.

  [[nodiscard]] std::uint64_t duration_ns() const { return end_ns - begin_ns; }
};

// One task's spans come in order and cover its life without a hole, as far as the recording goes.
// Those of different tasks are interleaved. Nothing is stored, since there can be millions.
using SpanVisitor = std::function<void(const TaskSpan&)>;
// Applies the filter, apart from its function, and cuts spans to its time range.
void for_each_span(const Selection& selection, const SpanVisitor& visit);
void for_each_span_unfiltered(const Selection& selection, const SpanVisitor& visit);

// Without wake events, as in an unmodified program, ready cannot be told from parked.
bool has_wakes(const Profile& profile);

}  // namespace fiberscope
