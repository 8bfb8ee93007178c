// What a recording is made of. The enums and the structs with a Schema are checked against
// format/recording.proto when they are compiled.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "recording/format/schema.hpp"

namespace fiberscope {

enum class WorkerId : std::uint32_t;
enum class TaskId : std::uint64_t;  // From 1. Zero means no task.
enum class Cycles : std::uint64_t {};
enum class StackId : std::uint64_t { kEmpty = 0 };

// Time is cut into equal periods, numbered from 0, with one tick somewhere in each.
using Round = std::uint64_t;

enum class SampleState : std::uint8_t { kRunning, kSleeping, kReady, kParked, kNew, kCount };

enum class StackEnd : std::uint8_t {
  kRoot,
  kFramePointer,
  kDepthLimit,
  kNoUnwindInfo,
  kUnknownCode,
  kOutOfBounds,
  kMissingRegister,
  kNoContext,
  kFileDamaged,
  kNoSafepoint,
  kCount,
};

enum class DropReason : std::uint8_t {
  kNone,
  kTaskFinished,
  kMidSwitch,
  kResumedDuringWalk,
  kStaleSticky,
  kSuspendTimeout,
  kSignalBlocked,
  kBufferFull,
  kMissedTick,
  kHandlerReplaced,
  kUnknownStack,
  kNoContext,
  kFileDamaged,
  kCallbackFailed,
  kNoTimer,
  kOther,  // A reason that a later release added. It is never written.
  kCount,
};

// The views are of string literals.
std::string_view name_of(SampleState state);
std::string_view name_of(StackEnd end);
std::string_view name_of(DropReason reason);
std::string_view explanation_of(DropReason reason);
// All but kNone.
std::span<const DropReason> drop_reasons();

struct RunInfo {
  using Schema = field::run::Schema;
  std::vector<std::string> command;
  std::uint64_t start_unix_ns = 0;
  double requested_hz = 0;
  bool all_tasks = false;
  bool trace = false;
  std::string threads;
  std::string capture;
  std::string order;
  std::string clock;
  std::uint32_t max_depth = 0;
  std::uint64_t alloc_interval = 0;  // The mean bytes between sampled allocations; zero if off.
  std::uint64_t stall_ns = 0;        // A turn this long caused a snapshot; zero if off.

  // Values of `capture` for a program that was read from outside. The first two are one moment.
  static constexpr std::string_view kCore = "core";
  static constexpr std::string_view kMoment = "moment";
  static constexpr std::string_view kPerf = "perf";
  static constexpr std::string_view kPtrace = "ptrace";
};

struct ModuleInfo {
  using Schema = field::module::Schema;
  std::uint32_t id = 0;
  std::string path;
  std::string build_id;  // Raw bytes.
  std::uint64_t bias = 0;
  std::uint64_t code_low = 0;
  std::uint64_t code_high = 0;
  std::int64_t modified_ns = 0;  // Of the file; it stands in for a missing build id.
  Round loaded = 0;
  std::optional<Round> unloaded;
  std::optional<std::uint64_t> code_offset;  // Of `code_low` in the file. Older recordings lack it.
};

// An address in a module's file, or in the process if the module is 0. A frame that a language
// runtime supplied is in module 0, with a hash of its name and line for an address.
struct Location {
  std::uint32_t module = 0;
  std::uint64_t address = 0;
  auto operator<=>(const Location&) const = default;
};

struct WorkerInfo {
  using Schema = field::worker::Schema;
  WorkerId id{};
  std::uint32_t tid = 0;
  std::string name;
  std::uint64_t cpu_ns = 0;  // While it was sampled.
  bool exited = false;
  bool foreign = false;  // It has never run a fiber or called a hook.
};

struct TaskInfo {
  TaskId id{};
  std::uint64_t pointer = 0;
  std::string name;
  std::optional<WorkerId> sticky_worker;
  bool is_thread = false;  // A worker's own stack.
  TaskId parent{};         // The task that made it. It may not be described.
  StackId spawn_stack{};   // Where, if that was asked for.
  // Set by the analysis. The trace did not look for its kind, so only a sample can give it one.
  bool was_passed_over = false;
};

// The most of its stack that a task had been seen to use. A later one for its name is deeper.
struct StackUse {
  using Schema = field::stack_use::Schema;
  TaskId task{};
  std::uint64_t used_bytes = 0;
  std::uint64_t size_bytes = 0;
};

struct TraceEvent {
  enum class Kind : std::uint8_t {
    kSwitch,  // `task` runs in place of `other`. Either is zero for a stack that is not tracked.
    kWake,  // `other` made `task` ready. That holds until `task` next arrives, even if it runs now.
    kCreate,  // `other` made `task`.
    kEnd,     // If `task` is running, its last switch follows, with an `other` of zero.
    kGap,     // Events of this worker were lost, since its last one.
    kCount,
  };
  Cycles cycles{};
  TaskId task{};
  TaskId other{};
  std::optional<WorkerId> worker;
  std::uint32_t wait = 0;  // In a switch: the id of a WaitInfo for `other`, or zero.
  Kind kind = Kind::kSwitch;
};

// What a wait that was read from memory looked like. See explain_waits() for what is made of it.
enum class FoundWait : std::uint8_t { kNone, kQueue, kMutex, kJoin, kFutex };

// The owner of a pthread mutex in an open sample is at most this stale.
inline constexpr Round kRoundsBetweenOwners = 16;

struct EntryStack {
  using Schema = field::entry_stack::Schema;
  TaskId task{};
  StackId stack{};
  bool is_of_pointers = false;
};

struct WaitInfo {
  std::string reason;
  std::uint64_t object = 0;
  TaskId holder{};
  FoundWait found = FoundWait::kNone;
  std::optional<WorkerId> owner;  // Of a pthread mutex.

  // NOLINTNEXTLINE(modernize-use-nullptr): it means the 0 that a defaulted <=> compares with.
  auto operator<=>(const WaitInfo&) const = default;
};

// One attempt to take a stack: recorded, or dropped for a reason.
struct Sample {
  Cycles cycles{};
  Round round = 0;
  std::uint64_t ticks = 1;      // How many rounds it stands for, from `round` on.
  std::uint64_t weight_ns = 0;  // When written, zero means ticks times the period.
  TaskId task{};
  StackId stack{};
  std::optional<WorkerId> worker;
  std::uint32_t wait = 0;       // The id of a WaitInfo, or zero.
  std::uint32_t label_set = 0;  // The id of a LabelSet, or zero.
  std::uint32_t rested_ms = 0;  // How long the task had not run before this sample.
  SampleState state = SampleState::kRunning;
  StackEnd end = StackEnd::kRoot;
  DropReason drop = DropReason::kNone;
  bool open = false;          // It also stands for every later round, until it is closed.
  bool unclosed = false;      // Set by the reader: it was still open at the end.
  bool stale_sticky = false;  // Its task is pinned to a worker that was running another.
  // The rest are for samples on a worker. A turn ends when the worker switches, idles or polls.
  bool same_turn = false;  // An earlier sample of the worker's is of this turn too.
  bool off_core = false;   // For all but its last tick, it was waiting for a core.
  bool idle = false;       // Its scheduler said that it had nothing to run.
  // No switch was seen to enter its stack. The task, if any, is made up to stand for that stack.
  bool unfollowed = false;
  bool in_callback = false;  // The worker has an event loop, and was between two of its polls.
  // These two are for a program that was read from outside.
  bool in_doubt = false;            // The stack may be what a task left behind.
  bool crashed = false;             // Its thread caused the signal that ended the program.
  std::uint8_t queued_percent = 0;  // Of its weight: the worker was waiting for a core.

  [[nodiscard]] bool dropped() const { return drop != DropReason::kNone; }
  // The part of its weight that was on a core.
  [[nodiscard]] std::uint64_t cpu_ns() const {
    if (state != SampleState::kRunning || !worker) return 0;
    // Older recordings have only the flag.
    if (off_core && queued_percent == 0) return weight_ns / ticks;
    return weight_ns - weight_ns / 100 * queued_percent;
  }
  // A dropped run of ticks is that many lost attempts; a recorded one is one sample.
  [[nodiscard]] std::uint64_t attempts() const {
    return dropped() && !open && drop != DropReason::kCallbackFailed ? ticks : 1;
  }
};

// The profiler's account of itself so far.
struct Status {
  using Schema = field::status::Schema;
  Cycles cycles{};
  std::uint64_t time_ns = 0;  // Since the start, read together with `cycles`.
  Round rounds = 0;           // Periods that have passed,
  Round rounds_taken = 0;     // and those whose tick was not missed.
  std::uint64_t attempted = 0;
  std::uint64_t fibers = 0;  // Tasks ever created, apart from workers' own stacks.
  std::uint64_t listener_cpu_ns = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t pause_median_ns = 0;
  std::uint64_t pause_p99_ns = 0;
  std::uint64_t pause_max_ns = 0;
  bool finished = false;
  std::uint64_t lost_events = 0;   // Of the trace.
  std::uint64_t lost_markers = 0;  // With the counters' values.
  std::uint64_t lost_allocations = 0;
  std::uint64_t missed_callbacks = 0;  // Samples that a slow callback was never shown.
  Round rounds_paused = 0;
  bool paused = false;
  // The program copies stacks in a way that leaves its parked tasks out of the recording.
  bool parked_unlisted = false;
  // Perf events were not to be had, so CPU timers took all running stacks.
  bool timer_only = false;
  // The program's confinement hid from the listener whether some thread slept, or where.
  bool states_guessed = false;
  bool sleeps_without_stacks = false;
  // The rest are for a program that was read from outside, live or in a core file.
  bool from_outside = false;
  bool from_registry = false;         // Its tasks are those of fiberscope's registry in it.
  std::uint64_t scans = 0;            // How often its memory was searched for parked tasks.
  std::uint64_t unread_bytes = 0;     // Writable memory that a cut-off core file lacks.
  std::uint64_t modules_missing = 0;  // Those whose files were not to be had.
  bool were_switching = false;        // Tasks ran during a search, so some may be missing.
};

// A failure whose message is fit to show to the user.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fiberscope
