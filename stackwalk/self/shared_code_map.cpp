#include "stackwalk/self/shared_code_map.hpp"

#include "stackwalk/self/loaded_modules.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope::shared_code_map {
namespace {

struct Owner {
  LoadedModules modules;
  std::vector<std::unique_ptr<CodeMap>> maps;  // The last is current.
};

// Never freed: a handler may run during the program's static destructors.
Owner* owner = nullptr;
std::atomic<const LoadedModules*> at_first_start;  // Never changes, so any thread may read it.
std::atomic<const CodeMap*> published;
std::atomic<int> pins;
std::atomic<bool> load_is_pending;
std::uint64_t publications = 0;

void publish() {
  ++publications;
  owner->maps.push_back(std::make_unique<CodeMap>(owner->modules.list(), own_memory()));
  published.store(owner->maps.back().get());
}

}  // namespace

void prepare() {
  if (at_first_start.load() == nullptr) at_first_start.store(new LoadedModules);
  if (owner != nullptr) return;
  owner = new Owner{*at_first_start.load(), {}};
  publish();
}

const CodeMap& current() noexcept { return *published.load(std::memory_order_relaxed); }

std::uint64_t version() noexcept { return publications; }

void note_load() noexcept { load_is_pending.store(true); }

bool lacks_a_load() noexcept { return load_is_pending.load(); }

bool refresh() {
  load_is_pending.store(false);
  // A handler that pins after this load will see the current map, which is kept.
  if (pins.load() == 0) owner->maps.erase(owner->maps.begin(), owner->maps.end() - 1);
  // Old maps pile up while a handler is stopped in mid-walk. This many take about 4 MiB.
  constexpr std::size_t kMostMaps = 16;
  if (owner->maps.size() == kMostMaps || !owner->modules.refresh()) return false;
  publish();
  return true;
}

Pin::Pin() noexcept {
  pins.fetch_add(1);
  map_ = published.load();
}

Pin::~Pin() { pins.fetch_sub(1); }

bool only_permanent_modules() noexcept {
  const LoadedModules* modules = at_first_start.load();
  return modules != nullptr && modules->only_permanent();
}

// The old maps may be half changed, so they are leaked. The next prepare() copies `at_first_start`
// and does not call the loader, whose lock may be held by a thread that the child does not have.
void reset_after_fork() noexcept {
  owner = nullptr;
  pins.store(0);
}

}  // namespace fiberscope::shared_code_map
