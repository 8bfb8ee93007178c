// A recording, read into memory.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "recording/annotations.hpp"
#include "recording/format/chunk.hpp"
#include "recording/switches.hpp"

namespace fiberscope {

// One function at an address. Inlining puts several at one address.
struct SourceFrame {
  std::uint32_t function = 0;  // Indexes of SymbolTable::texts.
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t first_line = 0;  // Of the function.
};

class SymbolTable {
 public:
  SymbolTable() { intern(""); }

  std::uint32_t intern(std::string_view text);
  [[nodiscard]] const std::string& text(std::uint32_t index) const { return *texts_.at(index); }
  [[nodiscard]] std::size_t text_count() const { return texts_.size(); }

  std::map<Location, std::vector<SourceFrame>> frames;  // Innermost first.
  // The frames that hold a pthread mutex, each with its address in their module, or zero.
  std::map<Location, std::uint64_t> unlocks;
  std::vector<std::string> notes;  // Why some module has no names.

  SymbolTable(SymbolTable&&) = default;
  SymbolTable& operator=(SymbolTable&&) = default;

 private:
  std::unordered_map<std::string, std::uint32_t> index_;
  std::vector<const std::string*> texts_;  // Into `index_`.
};

// What the process's memory said of a function, which is all there is once its file has gone.
struct LoadedFunction {
  using Schema = field::loaded_function::Schema;
  std::uint32_t module = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::string name;  // Mangled. Empty unless the module exports the function.
};

// A StackId indexes Profile::nodes. A caller's id is always lower than its callee's.
struct StackNode {
  StackId caller{};
  Location location;
  bool damaged = false;  // Its chain of callers is not whole.
};

struct Loss {
  std::uint64_t count = 0;
  std::uint64_t weight_ns = 0;
};

struct Counts {
  std::uint64_t attempted = 0;
  std::uint64_t recorded = 0;
  std::uint64_t recorded_weight_ns = 0;
  std::uint64_t stale_sticky_walked = 0;
  std::array<Loss, static_cast<std::size_t>(DropReason::kCount)> dropped{};

  [[nodiscard]] const Loss& operator[](DropReason reason) const {
    return dropped.at(static_cast<std::size_t>(reason));
  }
  [[nodiscard]] Loss all_dropped() const;
};

// A task that ran on the stack of a finished one, and that the process wrote under that one's id.
struct LaterLife {
  TaskId written_as{};
  std::uint64_t after_ns = 0;
};

struct Profile {
  FileHeader header;
  RunInfo run;
  Status status;  // The last one read.
  // The signal that ended the process before it could finish the file, if `record` saw one.
  std::optional<int> fatal_signal;
  Counts counts;
  std::map<std::uint32_t, ModuleInfo> modules;
  std::map<Location, LoadedFunction> loaded_functions;  // By where they start.
  std::map<WorkerId, WorkerInfo> workers;
  std::unordered_map<TaskId, TaskInfo> tasks;
  std::unordered_map<std::uint32_t, WaitInfo> waits;
  std::vector<StackNode> nodes{1};
  // Recorded and dropped, in cycle-clock order, each with its final ticks and weight.
  std::vector<Sample> samples;
  std::vector<TraceEvent> trace;  // In cycle-clock order.
  std::vector<StackUse> stack_uses;
  std::vector<EntryStack> entry_stacks;
  std::map<std::uint32_t, SwitchRoutine> switch_routines;
  std::vector<SuspectStack> suspects;
  std::map<TaskId, LaterLife> later_lives;  // By the ids that remove_finished_tasks gave them.
  std::unordered_map<std::uint32_t, LabelSet> label_sets;
  // Each in cycle-clock order.
  std::vector<Marker> markers;
  std::map<std::string, std::vector<CounterValue>> counters;
  std::vector<Allocation> allocations;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pauses;  // From and to, in nanoseconds.
  // Of a ring or a rolled file: how much of the run came before. Times count from there.
  std::uint64_t skipped_ns = 0;
  SymbolTable symbols;
  std::vector<std::pair<Cycles, std::uint64_t>> clock;  // Cycles against nanoseconds; both rise.
  std::uint64_t file_bytes = 0;
  std::uint64_t unreadable_bytes = 0;

  [[nodiscard]] const StackNode& node(StackId id) const {
    return nodes[static_cast<std::size_t>(id)];
  }
  // Null if none covers the location.
  [[nodiscard]] const LoadedFunction* loaded_function(Location location) const;
  // Blank records for what the file does not describe.
  [[nodiscard]] const TaskInfo& task(TaskId id) const;
  [[nodiscard]] const WorkerInfo& worker(WorkerId id) const;
  [[nodiscard]] const LabelSet& label_set(std::uint32_t id) const;
  // The label set's, or kForeignPhase on a thread outside the scheduler, or nothing.
  [[nodiscard]] std::string_view phase(std::uint32_t label_set_id,
                                       std::optional<WorkerId> on) const;
  // A worker's own stack goes by the worker's name.
  [[nodiscard]] const std::string& task_name(TaskId id) const;

  [[nodiscard]] std::uint64_t time_ns(Cycles cycles) const;
  [[nodiscard]] std::uint64_t duration_ns() const;
  [[nodiscard]] double achieved_hz() const;
  // As `tasks -o` saves. Its one round may have taken many periods.
  [[nodiscard]] bool is_one_moment() const {
    return status.rounds <= 1 || status.rounds_taken == 1;
  }
  [[nodiscard]] bool finished() const { return status.finished || fatal_signal; }
};

// Gives everything that is intact. Throws UserError if it is not a recording at all.
Profile read_profile(std::string_view bytes);
Profile read_profile_file(const std::string& path);
// Throws UserError if it cannot be read, or is no recording.
std::string read_recording_bytes(const std::string& path);

// Chunks that carry the symbols, to be appended to a recording.
std::string encode_symbols(const SymbolTable& symbols);
// The same for the verdicts that have been reached.
std::string encode_verdicts(const std::vector<SuspectStack>& suspects);
// Leaves out the tasks that were parked on a stack with the verdict "finished". The reader does
// this for the verdicts in the file. Call it again after reaching more, and before any merge.
void remove_finished_tasks(Profile& profile);
// Where a runtime does not announce a task's end, the trace has it when the stack is used again.
// This moves it to the task's last switch. Call it after the last remove_finished_tasks().
void backdate_unannounced_ends(Profile& profile);
// Of all that the recording mentions.
TaskId highest_task_id(const Profile& profile);
// A chunk that finishes the recording of a process that a signal ended.
std::string encode_ending(int signal);

}  // namespace fiberscope
