#include "scheduler_hooks/registry/unknown_stacks.hpp"

#include "scheduler_hooks/registry/task_table.hpp"

namespace fiberscope::unknown_stacks {
namespace {

struct KnownRoot {
  std::atomic<std::uintptr_t> root_sp;
  std::atomic<TaskId> id;
};

// 65,536 stacks in 1 MiB, of which only the pages in use take memory.
constexpr unsigned kGroupBits = 13;
constinit std::array<std::array<KnownRoot, 8>, 1U << kGroupBits> known_roots{};

}  // namespace

constinit Relaxed<bool> any_met;

TaskId id_for(std::uintptr_t root_sp) noexcept {
  auto& group = known_roots[hash_address(root_sp, kGroupBits)];
  KnownRoot* oldest = group.data();
  for (KnownRoot& known : group) {
    if (known.root_sp.load() == root_sp) return known.id.load();
    if (known.id.load() < oldest->id.load()) oldest = &known;
  }
  const TaskId id = task_table.reserve_id();
  oldest->root_sp.store(0);
  oldest->id.store(id);
  oldest->root_sp.store(root_sp);
  return id;
}

TaskId take_id(std::uintptr_t root_sp) noexcept {
  for (KnownRoot& known : known_roots[hash_address(root_sp, kGroupBits)]) {
    std::uintptr_t seen = known.root_sp.load();
    const TaskId id = known.id.load();
    if (seen == root_sp && known.root_sp.compare_exchange_strong(seen, 0)) return id;
  }
  return {};
}

}  // namespace fiberscope::unknown_stacks
