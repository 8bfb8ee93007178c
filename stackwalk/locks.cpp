#include "stackwalk/locks.hpp"

#include <algorithm>
#include <bit>

namespace fiberscope {
namespace {

// From the spinlock. Only a buffered channel has the second list, for its consumers.
constexpr std::array<std::uintptr_t, 2> kListOffsets = {8, 24};
constexpr std::uintptr_t kOwnerInMutex = 24;
constexpr std::uintptr_t kSpinlockInFiber = 24;
constexpr std::uintptr_t kNodeInFiber = 48;  // Before Boost 1.76.
constexpr std::uintptr_t kFiberAlignment = 256;
// A fiber's record has its saved context within this many bytes, and the switch routine saves
// fewer.
constexpr std::size_t kRecordBytes = 256;

}  // namespace

bool LockReader::is_polymorphic(std::uintptr_t object) const {
  const auto table = object % 8 == 0 && object != 0 ? memory_.read<std::uintptr_t>(object) : 0;
  const auto function =
      table.value_or(0) != 0 ? memory_.read<std::uintptr_t>(*table) : std::nullopt;
  return function && is_code_(*function);
}

bool LockReader::has_context(std::uintptr_t record, std::uintptr_t sp) const {
  std::array<std::uintptr_t, kRecordBytes / 8> words{};
  memory_.read_some(record, words.data(), sizeof words);
  return std::ranges::any_of(words, [&](std::uintptr_t word) { return sp - word < kRecordBytes; });
}

// A waiter's node is in its frames, or in its record before Boost 1.76.
bool LockReader::is_in_list(std::uintptr_t head, std::uintptr_t sp) const {
  // The first waiter that is met at a site may be anywhere in its list. The rest need no search.
  constexpr int kMostSteps = 1024;
  const auto ends = memory_.read<std::array<std::uintptr_t, 2>>(head);
  if (!ends || ends->front() == head) return false;
  // The last node leads back to the head, unless another has joined the list since.
  if (memory_.read<std::uintptr_t>(ends->back()) != head &&
      memory_.read<std::uintptr_t>(head + 8) == ends->back()) {
    return false;
  }
  const auto is_own = [&](std::uintptr_t node) {
    // Beside a node in another's frames may lie this task's stack pointer, from an earlier switch.
    return node - sp < sizeof(FrameWords) ||
           (has_context(node, sp) && is_polymorphic(node - kNodeInFiber));
  };
  std::uintptr_t node = ends->front();
  for (int step = 0; step < kMostSteps && node != head && node != 0; ++step) {
    if (is_own(node)) return true;
    node = memory_.read<std::uintptr_t>(node).value_or(0);
  }
  return is_own(ends->back());
}

bool LockReader::is_waiting_for(std::uintptr_t object, std::uintptr_t sp) const {
  return std::ranges::any_of(kListOffsets, [&](auto at) { return is_in_list(object + at, sp); });
}

std::uintptr_t LockReader::search(const FrameWords& words, std::uintptr_t sp, Site& site) const {
  constexpr std::uintptr_t kLowestAddress = 1 << 16;
  for (const std::uintptr_t offset : kListOffsets) {
    for (std::size_t at = 0; at + 1 < words.size(); ++at) {
      // A std::unique_lock that has been unlocked.
      const std::uintptr_t object = words[at];
      if (object < kLowestAddress || object % 8 != 0 || (words[at + 1] & 0xff) != 0 ||
          !is_in_list(object + offset, sp)) {
        continue;
      }
      for (std::size_t place = 0; place < words.size(); ++place) {
        site.places[place] = words[place] == object && (site.waiters == 0 || site.places[place]);
      }
      return object;
    }
  }
  return 0;
}

LockReader::Queue LockReader::queue_of(std::uint64_t site_hash, std::uintptr_t sp,
                                       const MemoryReader& stack) {
  constexpr std::size_t kMostSites = 4096;
  constexpr std::uint64_t kWaitersTriedForOwner = 64;
  if (sites_.size() == kMostSites) sites_.clear();
  Site& site = sites_[site_hash];
  // Most sites wait in no such list. One that does may have been met as its task was woken.
  if (site.places.none() && !std::has_single_bit(++site.misses)) return {};
  FrameWords words{};
  stack.read_some(sp, words.data(), sizeof words);
  std::uintptr_t object = 0;
  bool agree = site.places.any();
  for (std::size_t place = 0; place < words.size(); ++place) {
    if (!site.places[place]) continue;
    agree &= object == 0 || object == words[place];
    object = words[place];
  }
  if (site.places.none()) site.waiters = 0;
  if (!agree) object = search(words, sp, site);
  if (object == 0) return {};
  const bool is_early = ++site.waiters <= kWaitersTriedForOwner;
  if (is_early && !site.has_had_owner) site.has_had_owner = owner_of(object).fiber != 0;
  return {object, is_early || site.has_had_owner};
}

LockReader::Owner LockReader::owner_of(std::uintptr_t object) const {
  const std::uintptr_t owner = memory_.read<std::uintptr_t>(object + kOwnerInMutex).value_or(0);
  if (is_polymorphic(owner)) return {owner, false};
  const std::uintptr_t fiber = object - kSpinlockInFiber;
  return fiber % kFiberAlignment == 0 && is_polymorphic(fiber) ? Owner{fiber, true} : Owner{};
}

bool LockReader::is_record_of(std::uintptr_t fiber, std::uintptr_t stack_top,
                              std::uintptr_t sp) const {
  if (sp != 0) return has_context(fiber, sp);
  return fiber % kFiberAlignment == 0 && fiber - stack_top < kMostAboveStack;
}

}  // namespace fiberscope
