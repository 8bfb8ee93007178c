// Writes what a ring or a rolled file must keep of the segments that it leaves out.
//
// The ids of nodes, waits and label sets begin again at 1 here. There are never more than there
// were, so they stay below those of later segments, which refer only to their own.
#include <unordered_set>

#include "recording/format/steps.hpp"
#include "recording/format/writer.hpp"
#include "recording/sinks/window.hpp"

namespace fiberscope {
namespace {

class Carrier {
 public:
  explicit Carrier(const Profile& old) : old_(old), nodes_(old.nodes.size()) {}

  std::string run() {
    using enum RecordKind;
    // Workers and modules come late, when it is known which of them the rest refer to.
    static constexpr auto kSteps = std::to_array<PassStep<void (Carrier::*)()>>({
        {{kRun}, &Carrier::carry_run},
        {{kSample}, &Carrier::carry_open_samples},
        {{kSuspectStack}, &Carrier::carry_suspects},
        {{kSwitchRoutine}, &Carrier::carry_switch_routines},
        {{kAllocation}, &Carrier::carry_live_allocations},
        {{kCounter}, &Carrier::carry_counters},
        {{kWorker}, &Carrier::carry_workers},
        {{kModule}, &Carrier::carry_modules},
        {{kWindow, kStatus}, &Carrier::write_window},
        // These are written when a record that is carried refers to them.
        {{kNode, kTask, kSpawnStack, kWait, kLabelSet, kText, kLoadedFunction}},
        // These tell of a moment that is over, or are written afresh in each segment.
        {{kClose, kRetraction, kEvent, kMarker, kFree, kStackUse, kSymbol, kEntryStack}},
        // The command appends these, after the process has ended.
        {{kSymbolNote, kEnding, kVerdict}},
    });
    writer_.advance_to(old_.status.rounds);
    run_steps<kSteps>(*this);
    return sink_.contents().substr(kHeaderBytes);
  }

 private:
  using Numbers = std::unordered_map<std::uint32_t, std::uint32_t>;

  void carry_run() { writer_.add(old_.run); }

  void carry_open_samples() {
    for (Sample sample : old_.samples) {
      if (!sample.unclosed) continue;
      ++attempts_;
      sample.ticks = 1;
      sample.wait = renumbered(sample.wait, old_.waits, waits_);
      carry(sample);
    }
  }

  void carry_switch_routines() {
    for (const auto& entry : old_.switch_routines) writer_.add(entry.second);
  }

  void carry_live_allocations() {
    for (Allocation allocation : old_.allocations) {
      if (!allocation.free && !allocation.untracked) carry(allocation);
    }
  }

  void carry_workers() {
    for (const auto& [id, worker] : old_.workers) {
      if (!worker.exited || workers_.contains(id)) writer_.add(worker);
    }
  }

  void carry_modules() {
    for (const auto& [id, module] : old_.modules) {
      if (!module.unloaded || modules_.contains(id)) writer_.add(module);
    }
  }

  void write_window() {
    writer_.add_window(old_.status.time_ns,
                       old_.status.attempted - std::min(old_.status.attempted, attempts_));
    writer_.flush();
  }

  template <typename Record>
  void carry(Record& record) {
    record.stack = renumbered(record.stack);
    record.label_set = renumbered(record.label_set, old_.label_sets, label_sets_);
    if (record.worker) workers_.insert(*record.worker);
    describe(record.task);
    writer_.add(record);
  }

  // Only those on whose stacks tasks are still parked.
  void carry_suspects() {
    for (SuspectStack suspect : old_.suspects) {
      suspect.stack = nodes_[static_cast<std::size_t>(suspect.stack)];
      if (suspect.stack == StackId::kEmpty) continue;
      modules_.insert(suspect.returns_to.module);
      if (suspect.entry) modules_.insert(suspect.entry->module);
      writer_.add(suspect);
    }
  }

  // A program may make up names without end, so only the counters that were set last are carried.
  void carry_counters() {
    constexpr std::size_t kMostCounters = 1024;
    std::multimap<Cycles, const std::string*> by_age;
    for (const auto& [name, values] : old_.counters) {
      by_age.emplace(values.back().cycles, &name);
      if (by_age.size() > kMostCounters) by_age.erase(by_age.begin());
    }
    for (const auto& [cycles, name] : by_age)
      writer_.add_counter(*name, old_.counters.at(*name).back());
  }

  void describe(TaskId id) {
    const auto found = old_.tasks.find(id);
    if (found == old_.tasks.end() || !tasks_.insert(id).second) return;
    const TaskInfo& task = found->second;
    if (task.sticky_worker) workers_.insert(*task.sticky_worker);
    writer_.add_task(id, task.pointer, task.name, task.sticky_worker, task.is_thread, task.parent);
    if (task.spawn_stack != StackId::kEmpty)
      writer_.add_spawn_stack(id, renumbered(task.spawn_stack));
  }

  template <typename Map>
  std::uint32_t renumbered(std::uint32_t id, const Map& described, Numbers& numbers) {
    const auto found = described.find(id);
    if (found == described.end()) return 0;
    std::uint32_t& number = numbers[id];
    if (number == 0) number = writer_.add(found->second);
    return number;
  }

  StackId renumbered(StackId leaf) {
    const auto number = [&](StackId id) -> StackId& {
      return nodes_[static_cast<std::size_t>(id)];
    };
    std::vector<StackId> unwritten;
    for (StackId id = leaf; id != StackId::kEmpty && number(id) == StackId::kEmpty;
         id = old_.node(id).caller) {
      unwritten.push_back(id);
    }
    for (; !unwritten.empty(); unwritten.pop_back()) {
      const StackNode& node = old_.node(unwritten.back());
      modules_.insert(node.location.module);
      const LoadedFunction* function = old_.loaded_function(node.location);
      if (function != nullptr && functions_.insert(function).second) writer_.add(*function);
      number(unwritten.back()) = writer_.add_frame(number(node.caller), node.location);
    }
    return number(leaf);
  }

  const Profile& old_;
  MemorySink sink_;
  Writer writer_{sink_, old_.header, UINT64_MAX, [this] { return old_.status; }};
  std::uint64_t attempts_ = 0;  // That have been carried.
  std::vector<StackId> nodes_;  // From old ids to new ones, as are the next two.
  Numbers waits_;
  Numbers label_sets_;
  std::unordered_set<TaskId> tasks_;
  std::unordered_set<WorkerId> workers_;
  std::unordered_set<std::uint32_t> modules_;
  std::unordered_set<const LoadedFunction*> functions_;
};

}  // namespace

std::string carry_over(std::string_view recording) {
  const Profile old = read_profile_as_written(recording);
  return Carrier(old).run();
}

}  // namespace fiberscope
