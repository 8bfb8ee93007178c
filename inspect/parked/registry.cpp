#include "registry.hpp"

#include <cstring>

#include "base/registry_layout.hpp"
#include "lock_waits.hpp"

namespace fiberscope::inspect {
namespace {

namespace layout = registry_layout;

std::optional<layout::RegistryMap> map_in(const Modules& modules, const LoadedModule& module) {
  for (const Elf64_Phdr& segment : module.headers.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const auto data =
        ByteReader(module.bytes(), 0).from(segment.p_offset).take(segment.p_filesz).rest();
    const void* found = data.empty() ? nullptr
                                     : memmem(data.data(), data.size(), layout::kSignature.data(),
                                              layout::kSignature.size());
    if (found == nullptr) continue;
    const auto into =
        static_cast<std::uint64_t>(static_cast<const std::uint8_t*>(found) - data.data());
    layout::RegistryMap map{};
    const std::uint64_t address = module.info.bias + segment.p_vaddr + into;
    if (modules.reader()(address, &map, sizeof map) == sizeof map) return map;
  }
  return std::nullopt;
}

class RegistryReader {
 public:
  RegistryReader(const Modules& modules, const layout::RegistryMap& map)
      : modules_(modules),
        target_(modules.target()),
        map_(map),
        walker_(modules),
        now_ms_(variable<std::uint32_t>(map.coarse_time)),
        only_hooks_(variable<std::uint8_t>(map.adapters_stood_down) != 0) {}

  Registry read() && {
    const auto count = variable<std::uint32_t>(map_.slots);
    std::vector<layout::TaskRecord> records;
    for (std::uint64_t first = 0; first < count; first += layout::kChunkTasks) {
      const auto chunk = variable<std::uint64_t>(map_.chunks, first / layout::kChunkTasks);
      records.resize(std::min<std::uint64_t>(layout::kChunkTasks, count - first));
      const std::size_t got =
          target_.read(chunk + layout::kRecordsAt, records.data(), std::span(records).size_bytes());
      if (got == 0) break;
      for (std::size_t index = 0; index < got / sizeof(layout::TaskRecord); ++index) {
        read_task(records[index], chunk, index);
      }
    }
    drop_finished();
    return std::move(registry_);
  }

 private:
  // Memory that was never touched is zero.
  template <typename T>
  [[nodiscard]] T variable(const void* address, std::uint64_t index = 0) const {
    return target_.value_at<T>(reinterpret_cast<std::uintptr_t>(address) + index * sizeof(T))
        .value_or(0);
  }

  // A program that calls no hooks does not say when a task has ended.
  [[nodiscard]] bool has_ended(const layout::TaskRecord& record) const {
    if (record.state() == layout::kFree) return true;
    if (record.origin < layout::kFound) return false;
    if (only_hooks_) return true;
    if (record.origin == layout::kCopied) return record.state() != layout::kRunning;
    using Mark = std::array<std::uint64_t, 2>;
    return record.origin != layout::kFollowed && (record.flags & layout::kSharesStack) == 0 &&
           target_.value_at<Mark>(record.stack_high) !=
               Mark{record.id, record.stack_high ^ layout::kMarkScramble};
  }

  // False if the stack has been put to another use.
  bool walk(const layout::TaskRecord& record, RegisteredTask& task) {
    constexpr std::uint8_t kElsewhere = layout::kSharesStack | layout::kFramesUnknown;
    if (record.state() == layout::kNew && record.pc != 0) {
      task.stack = registry_.stacks.intern({.frames = {record.pc}});
    }
    if (record.state() == layout::kNew || record.sp == 0 || (record.flags & kElsewhere) != 0) {
      return true;
    }
    if (record.stack_size == 0 && record.origin == layout::kHooks) return true;
    const bool is_followed = record.origin == layout::kFollowed;
    Bounds bounds{.high = record.stack_high, .estimated = is_followed};
    if (record.entry_depth != 0) {
      bounds.entry_sp = record.stack_high - record.entry_depth;
      // Above it lies the adapter's own entry code.
      if (record.origin >= layout::kFound && !is_followed) bounds.high = bounds.entry_sp + 1;
    }
    walker_.walk({record.pc, record.sp, record.fp}, stack_, bounds);
    if (stack_.frames.empty()) return !is_followed;
    task.stack = registry_.stacks.intern(stack_);
    if (is_followed || record.origin == layout::kFound) unannounced_.insert(*task.stack);
    if (is_followed) followed_.insert(*task.stack);
    return true;
  }

  void read_task(const layout::TaskRecord& record, std::uint64_t chunk, std::size_t index) {
    if (has_ended(record)) return;
    const std::string_view name(record.name.data(), record.name.size());
    RegisteredTask task{
        .info = {.id = TaskId{record.id},
                 .pointer = record.pointer,
                 .name = std::string(name.substr(0, name.find('\0'))),
                 .is_thread = record.origin == layout::kThread,
                 .parent =
                     TaskId{record.parent_distance != 0 ? record.id - record.parent_distance : 0}},
        .stack_range = {record.stack_high - record.stack_size, record.stack_high}};
    if (record.state() == layout::kRunning) {
      task.state = SampleState::kRunning;
      registry_.tasks.push_back(task);
      return;
    }
    if (!walk(record, task)) return;
    task.state = record.ready != 0 ? SampleState::kReady : SampleState::kParked;
    if (record.state() != layout::kParked) task.state = SampleState::kNew;
    if (task.state == SampleState::kParked && record.wait_reason != 0) {
      task.wait = {reason_at(record.wait_reason), record.wait_object};
      if ((record.flags & layout::kHasHolder) != 0) {
        task.wait.holder =
            target_.value_at<TaskId>(chunk + layout::kHoldersAt + 8 * index).value_or(TaskId{});
      }
    }
    if (task.state == SampleState::kParked && task.stack && record.wait_reason == 0)
      task.sp = record.sp;
    // The clock stands still in a program that has no listener.
    if (record.resting_since != 0) task.rested_ms = now_ms_ - record.resting_since;
    task.has_moved = target_.value_at<std::uint64_t>(chunk + layout::kRecordsAt +
                                                     index * sizeof record) != record.state_word;
    registry_.tasks.push_back(std::move(task));
  }

  const std::string& reason_at(std::uint64_t address) {
    constexpr std::size_t kLongestReason = 63;
    const auto [known, is_new] = reasons_.try_emplace(address);
    if (is_new) known->second = text_at(modules_.reader(), address, kLongestReason);
    return known->second;
  }

  void drop_finished() {
    if (unannounced_.empty()) return;
    CodeKnowledge code(modules_);
    code.verdicts.judge(registry_.stacks, unannounced_);
    std::map<StackSet::Index, Verdicts::Verdict> verdicts;
    for (const StackSet::Index index : unannounced_) {
      const Stack& stack = registry_.stacks[index];
      const bool is_overwritten =
          followed_.contains(index) && (!code.calls.is_consistent(stack) ||
                                        (stack.root < Root::kEntry && stack.frames.size() == 1));
      verdicts[index] = is_overwritten ? Verdicts::Verdict::kFinished : code.verdicts.of(stack);
    }
    const auto is = [&](const RegisteredTask& task, Verdicts::Verdict verdict) {
      return task.state == SampleState::kParked && task.stack && verdicts.contains(*task.stack) &&
             verdicts[*task.stack] == verdict;
    };
    for (RegisteredTask& task : registry_.tasks)
      task.in_doubt = is(task, Verdicts::Verdict::kUndecided);
    std::erase_if(registry_.tasks,
                  [&](const auto& task) { return is(task, Verdicts::Verdict::kFinished); });
  }

  const Modules& modules_;
  const Target& target_;
  layout::RegistryMap map_;
  StackWalker walker_;
  std::uint32_t now_ms_;
  bool only_hooks_;
  Stack stack_;
  Registry registry_;
  std::map<std::uint64_t, std::string> reasons_;
  std::set<StackSet::Index> unannounced_;  // The stacks of tasks that may have finished,
  std::set<StackSet::Index> followed_;     // and of those among them that carry no mark.
};

void add_lock_waits(const Modules& modules, Registry& registry, bool is_running) {
  std::vector<StackOwner> owners;
  for (const RegisteredTask& task : registry.tasks) {
    owners.push_back({task.stack_range.high, task.has_moved ? 0 : task.sp, task.stack.value_or(0),
                      task.info.is_thread});
  }
  const std::vector<LockWait> waits = find_lock_waits(modules, registry.stacks, owners, is_running);
  for (std::size_t index = 0; index < waits.size(); ++index) {
    const LockWait& wait = waits[index];
    if (wait.object == 0) continue;
    registry.tasks[index].wait = {
        "", wait.object, wait.holder ? registry.tasks[*wait.holder].info.id : TaskId{}, wait.found};
  }
}

}  // namespace

std::optional<Registry> read_registry(const Modules& modules, bool is_running) {
  for (const LoadedModule* module : modules.loaded()) {
    const auto map = map_in(modules, *module);
    if (!map) continue;
    Registry registry = RegistryReader(modules, *map).read();
    const auto is_fiber = [](const RegisteredTask& task) { return !task.info.is_thread; };
    if (std::ranges::none_of(registry.tasks, is_fiber)) continue;
    add_lock_waits(modules, registry, is_running);
    return registry;
  }
  return std::nullopt;
}

}  // namespace fiberscope::inspect
