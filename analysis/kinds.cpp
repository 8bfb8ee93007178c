// A task's kind begins as the first of the program's functions in its stacks. If that is a lambda,
// or calls through a pointer, and nearly each of its tasks spends its life in one callee, then it
// only starts them, and the kind moves on to that callee.
#include "analysis/kinds.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "entry_paths.hpp"

namespace fiberscope {
namespace {

using PathId = EntryPaths::Id;

bool is_nearly_all(std::size_t part, std::size_t whole) { return 10 * part >= 9 * whole; }

// The commonest value that is not zero, and how often it occurs.
std::pair<PathId, std::size_t> commonest(std::vector<PathId>& values) {
  std::ranges::sort(values);
  std::pair<PathId, std::size_t> best;
  for (auto first = std::ranges::upper_bound(values, 0U); first != values.end();) {
    const auto end = std::upper_bound(first, values.end(), *first);
    if (const auto count = static_cast<std::size_t>(end - first); count > best.second)
      best = {*first, count};
    first = end;
  }
  return best;
}

class KindFinder {
 public:
  KindFinder(Profile& profile, const std::vector<std::string>& more_plumbing)
      : profile_(profile), paths_(profile, more_plumbing) {}

  void name_tasks() {
    gather();
    for (Unnamed& task : tasks_) task.kind = next_step(task).first;
    while (descend()) continue;
    name_the_unseen();
    store_names();
  }

 private:
  struct Unnamed {
    TaskInfo* info = nullptr;
    std::vector<PathId> seen;
    std::uint32_t stacks = 0;
    bool has_waited = false;  // In the program's own code.
    bool is_final = false;
    PathId named_lambda = 0;
    StackId pointers{};
    PathId kind = 0;
  };

  Unnamed* unnamed(TaskId id) {
    const auto found = indexes_.find(id);
    return found != indexes_.end() ? &tasks_[found->second] : nullptr;
  }

  void note(Unnamed* task, StackId stack, StackEnd end, bool is_waiting) {
    if (task == nullptr || end > StackEnd::kFramePointer) return;
    // Four of each doubling are kept, so that a long life costs little and is seen throughout.
    const std::uint32_t count = task->stacks++;
    if (count % std::max(std::bit_floor(count) / 4, 1U) != 0) return;
    const EntryPaths::Start start = paths_.start_of(stack);
    if (start.named_lambda != 0) task->named_lambda = start.named_lambda;
    if (start.path == 0) return;
    task->seen.push_back(start.path);
    task->has_waited |= is_waiting;
  }

  void gather() {
    for (auto& [id, info] : profile_.tasks) {
      if (!info.name.empty() || info.is_thread) continue;
      indexes_[id] = static_cast<std::uint32_t>(tasks_.size());
      tasks_.push_back({&info});
    }
    if (tasks_.empty()) return;
    for (const EntryStack& entry : profile_.entry_stacks) {
      Unnamed* task = unnamed(entry.task);
      if (task != nullptr && entry.is_of_pointers) {
        task->pointers = entry.stack;
        task->info->was_passed_over = entry.stack == StackId::kEmpty;
      }
      if (!entry.is_of_pointers) note(task, entry.stack, StackEnd::kRoot, true);
    }
    for (const Sample& sample : profile_.samples) {
      if (sample.dropped()) continue;
      note(unnamed(sample.task), sample.stack, sample.end,
           !sample.worker && sample.state != SampleState::kNew);
    }
    for (const Marker& marker : profile_.markers)
      note(unnamed(marker.task), marker.stack, marker.end, false);
    for (const Allocation& made : profile_.allocations)
      note(unnamed(made.task), made.stack, made.end, false);
  }

  // The commonest callee of its kind so far, and whether nearly all its stacks there have it.
  std::pair<PathId, bool> next_step(const Unnamed& task) {
    const std::uint32_t depth = paths_[task.kind].depth;
    callees_.clear();
    for (const PathId path : task.seen) {
      if (paths_.first(path, depth) == task.kind) callees_.push_back(paths_.first(path, depth + 1));
    }
    const auto [callee, count] = commonest(callees_);
    return {callee, callee != 0 && is_nearly_all(count, callees_.size())};
  }

  // Returns whether any kind has moved.
  bool descend() {
    struct Tally {
      std::size_t tasks = 0;
      std::size_t with_one_callee = 0;
    };
    std::vector<Tally> tallies(paths_.size());
    std::vector<PathId> callees(tasks_.size());
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      Unnamed& task = tasks_[index];
      task.is_final |= !paths_[task.kind].is_lambda && !paths_[task.kind].dispatches;
      if (task.is_final) continue;
      const auto [callee, is_only] = next_step(task);
      callees[index] = is_only ? callee : 0;
      ++tallies[task.kind].tasks;
      tallies[task.kind].with_one_callee += is_only ? 1 : 0;
    }
    bool has_moved = false;
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      Unnamed& task = tasks_[index];
      const Tally& tally = tallies[task.kind];
      task.is_final = callees[index] == 0 || !is_nearly_all(tally.with_one_callee, tally.tasks);
      if (!task.is_final) task.kind = callees[index];
      has_moved |= !task.is_final;
    }
    return has_moved;
  }

  // A task with no stack was too short for a sample, and never waited. Of those that were started
  // with the same pointers, it is like the ones that a sample met only by chance.
  void name_the_unseen() {
    constexpr std::uint32_t kFewSamples = 2;
    // By what the pointers name, or else by themselves.
    using Start = std::pair<PathId, StackId>;
    std::map<StackId, Start> starts = {{StackId::kEmpty, {}}};
    std::map<Start, std::set<PathId>> brief_kinds;
    for (const Unnamed& task : tasks_) {
      const auto [start, is_new] = starts.try_emplace(task.pointers);
      const PathId named = is_new ? paths_.path_of_pointers(task.pointers) : 0;
      if (is_new) start->second = {named, named != 0 ? StackId::kEmpty : task.pointers};
      if (task.kind != 0 && task.pointers != StackId::kEmpty && !task.has_waited &&
          task.seen.size() <= kFewSamples) {
        brief_kinds[start->second].insert(task.kind);
      }
    }
    for (Unnamed& task : tasks_) {
      if (task.kind != 0) continue;
      Start start = starts.at(task.pointers);
      if (start.first == 0 && task.named_lambda != 0) start = {task.named_lambda, StackId::kEmpty};
      const std::set<PathId>& kinds = brief_kinds[start];
      // A pointer to a function needs no guess.
      const bool is_exact = start.first != 0 && !paths_[start.first].is_lambda;
      task.kind = kinds.size() == 1 && !is_exact ? *kinds.begin() : start.first;
    }
  }

  void store_names() {
    std::map<PathId, std::string> names;
    std::set<std::string_view> distinct;
    for (const Unnamed& task : tasks_) {
      if (task.kind == 0 || names.contains(task.kind)) continue;
      distinct.insert(names[task.kind] = paths_.name(task.kind));
    }
    // An address is no name, but it does tell one kind from another.
    if (distinct.size() == 1 && distinct.begin()->find("+0x") != std::string_view::npos) return;
    for (const Unnamed& task : tasks_) {
      if (task.kind != 0) task.info->name = names.at(task.kind);
    }
  }

  Profile& profile_;
  EntryPaths paths_;
  std::vector<Unnamed> tasks_;
  std::unordered_map<TaskId, std::uint32_t> indexes_;
  std::vector<PathId> callees_;
};

}  // namespace

void name_tasks_by_kind(Profile& profile, const std::vector<std::string>& more_plumbing) {
  KindFinder(profile, more_plumbing).name_tasks();
}

}  // namespace fiberscope
