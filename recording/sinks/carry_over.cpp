// Ids begin again at 1 here. There are never more than there were, so they stay below those of the
// segments to come, which refer only to their own.
#include <unordered_set>

#include "recording/format/writer.hpp"
#include "window.hpp"

namespace fiberscope {
namespace {

class Carrier {
 public:
  explicit Carrier(const Profile& old) : old_(old), nodes_(old.nodes.size()) {}

  std::string run() {
    writer_.advance_to(old_.status.rounds);
    writer_.add(old_.run);
    std::uint64_t attempts = 0;
    for (Sample sample : old_.samples) {
      if (!sample.unclosed) continue;
      ++attempts;
      sample.ticks = 1;
      sample.wait = renumbered(sample.wait, old_.waits, waits_);
      carry(sample);
    }
    carry_suspects();
    for (const auto& entry : old_.switch_routines) writer_.add(entry.second);
    for (Allocation allocation : old_.allocations) {
      if (!allocation.free && !allocation.untracked) carry(allocation);
    }
    carry_counters();
    for (const auto& [id, worker] : old_.workers) {
      if (!worker.exited || workers_.contains(id)) writer_.add(worker);
    }
    for (const auto& [id, module] : old_.modules) {
      if (!module.unloaded || modules_.contains(id)) writer_.add(module);
    }
    writer_.add_window(old_.status.time_ns,
                       old_.status.attempted - std::min(old_.status.attempted, attempts));
    writer_.flush();
    return sink_.contents().substr(kHeaderBytes);
  }

 private:
  using Numbers = std::unordered_map<std::uint32_t, std::uint32_t>;

  template <typename Record>
  void carry(Record& record) {
    record.stack = renumbered(record.stack);
    record.context = renumbered(record.context, old_.contexts, contexts_);
    if (record.worker) workers_.insert(*record.worker);
    describe(record.task);
    writer_.add(record);
  }

  // Those whose stacks have been carried.
  void carry_suspects() {
    for (SuspectStack suspect : old_.suspects) {
      suspect.stack = nodes_[static_cast<std::size_t>(suspect.stack)];
      if (suspect.stack == StackId::kEmpty) continue;
      modules_.insert(suspect.returns_to.module);
      if (suspect.entry) modules_.insert(suspect.entry->module);
      writer_.add(suspect);
    }
  }

  // Names may be made up without end, so only those that were set last go on.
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
      number(unwritten.back()) = writer_.add_frame(number(node.caller), node.location);
    }
    return number(leaf);
  }

  const Profile& old_;
  MemorySink sink_;
  Writer writer_{sink_, old_.header, UINT64_MAX, [this] { return old_.status; }};
  std::vector<StackId> nodes_;
  Numbers waits_;
  Numbers contexts_;
  std::unordered_set<TaskId> tasks_;
  std::unordered_set<WorkerId> workers_;
  std::unordered_set<std::uint32_t> modules_;
};

}  // namespace

std::string carry_over(std::string_view recording) {
  const Profile old = read_profile_as_written(recording);
  return Carrier(old).run();
}

}  // namespace fiberscope
