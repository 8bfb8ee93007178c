// Writes what was seen of a program from outside as an ordinary recording, in memory.
#pragma once

#include "../parked/parked_tasks.hpp"
#include "inspect/inspector.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope::inspect {

class OutsideRecording {
 public:
  // `capture` is one of RunInfo's constants. It starts now unless `start_unix_ns` says otherwise.
  OutsideRecording(const Modules& modules, const Settings& settings, std::string_view capture,
                   std::uint64_t start_unix_ns = 0);

  Writer& writer() { return writer_; }
  // The caller keeps its totals up to date, but for the time and the rounds.
  Status& status() { return status_; }

  // Call it whenever the modules have changed.
  void describe_modules(Round round);
  void describe_routines(const ParkedTasks& found);
  // Gives the sample the stack, cut to the depth that was asked for.
  void set_stack(Sample& sample, const Stack& stack);
  // A task that has no id of its own is known by where its stack begins. One that is in doubt is
  // kept apart from whichever task has that stack at other times.
  TaskId task_at(std::uint64_t root_sp, bool in_doubt = false);
  TaskId own_task_of(WorkerId worker);
  // The ids that those two give from now on are above this one.
  void reserve_ids(TaskId highest) { last_task_ = static_cast<std::uint64_t>(highest); }

  // Zero for one with neither a reason nor a `found`.
  std::uint32_t wait_id(const WaitInfo& wait);

  // Stamps it with the start of its round.
  void add(Sample sample);
  void advance_to(Round rounds);
  // `signal` is that which ended the program, or zero.
  Inspection finish(int signal = 0) &&;

 private:
  const Modules& modules_;
  std::uint64_t period_ns_;
  std::uint32_t max_depth_;
  Status status_{.cycles = Cycles{1}, .from_outside = true};
  MemorySink sink_;
  Writer writer_;
  std::vector<const LoadedModule*> described_;
  std::map<std::pair<StackId, std::uint64_t>, StackId> nodes_;  // By caller and address.
  std::unordered_map<std::uint64_t, TaskId> tasks_;
  std::map<WorkerId, TaskId> own_tasks_;
  std::map<std::pair<std::string, std::uint64_t>, SwitchRoutine> routines_;
  std::map<WaitInfo, std::uint32_t> waits_;
  std::uint64_t last_task_ = 0;
};

// Two descriptors for each module and three for each thread can be more than the usual limit.
void allow_many_open_files();

}  // namespace fiberscope::inspect
