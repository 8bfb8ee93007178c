#include "recording/events.hpp"

#include <array>

#include "recording/switches.hpp"

namespace fiberscope {
namespace {

static_assert(field::sample_state::matches(SampleState::kCount));
static_assert(field::stack_end::matches(StackEnd::kCount));
static_assert(field::drop_reason::matches(DropReason::kOther));
static_assert(field::event_kind::matches(TraceEvent::Kind::kCount));
static_assert(field::verdict_kind::matches(SuspectStack::Verdict::kCount));

template <typename Enum, typename Row = std::string_view>
using Table = std::array<Row, static_cast<std::size_t>(Enum::kCount)>;

constexpr Table<SampleState> kStates = {"running", "sleeping", "ready", "parked", "new"};

constexpr Table<StackEnd> kEnds = {
    "root",          "frame_pointer",    "depth_limit", "no_unwind_info", "unknown_code",
    "out_of_bounds", "missing_register", "no_context",  "file_damaged",   "no_safepoint"};

struct Reason {
  std::string_view name;
  std::string_view explanation;
};

constexpr Table<DropReason, Reason> kReasons = {{
    {"none", ""},
    {"task_finished", "the task or its worker ended before it could be walked"},
    {"mid_switch", "the worker was between two tasks"},
    {"resumed_during_walk", "the task woke while its stack was being walked"},
    {"stale_sticky", "a pinned task was off its worker, and was skipped or had no saved context"},
    {"suspend_timeout", "no stack came from the worker in time, as in a very long system call"},
    {"signal_blocked", "the worker blocks the profiler's signal; choose another with --signal"},
    {"buffer_full", "the recording had reached its size limit, or the disk was full"},
    {"missed_tick", "the listener fell behind; lower the rate or give it a free core"},
    {"handler_replaced",
     "the program took over the profiler's signal; choose another with --signal"},
    {"unknown_stack", "the stack was not where the task was said to have it, or could not be read"},
    {"no_context", "the scheduler saved no context for the task"},
    {"file_damaged", "that part of the file could not be read"},
    {"callback_failed", "the program's per-sample callback threw or failed"},
    {"no_timer", "the kernel gave neither a perf event nor a CPU timer; raise RLIMIT_SIGPENDING"},
    {"other", "a reason known to a later release of fiberscope"},
}};

}  // namespace

std::string_view name_of(SampleState state) { return kStates.at(static_cast<std::size_t>(state)); }
std::string_view name_of(StackEnd end) { return kEnds.at(static_cast<std::size_t>(end)); }
std::string_view name_of(DropReason reason) {
  return kReasons.at(static_cast<std::size_t>(reason)).name;
}
std::string_view explanation_of(DropReason reason) {
  return kReasons.at(static_cast<std::size_t>(reason)).explanation;
}

std::span<const DropReason> drop_reasons() {
  static constexpr auto kAll = [] {
    std::array<DropReason, kReasons.size() - 1> all{};
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DropReason>(i + 1);
    return all;
  }();
  return kAll;
}

}  // namespace fiberscope
