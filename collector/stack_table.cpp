#include "collector/stack_table.hpp"

#include <algorithm>
#include <utility>

namespace fiberscope {

StackTable::StackTable(AddFrame add_frame, std::size_t most_entries)
    : add_frame_(std::move(add_frame)),
      most_entries_(most_entries),
      entries_(std::min<std::size_t>(1024, most_entries)) {}

StackId StackTable::intern(std::span<const Frame> frames) {
  std::size_t shared = 0;
  const std::size_t limit = std::min(frames.size(), previous_.size());
  while (shared < limit && previous_[shared].first == frames[frames.size() - 1 - shared]) ++shared;
  previous_.resize(shared);
  StackId stack = shared == 0 ? StackId::kEmpty : previous_.back().second;
  for (std::size_t i = frames.size() - shared; i-- > 0;) {
    stack = child_of(stack, frames[i]);
    previous_.emplace_back(frames[i], stack);
  }
  return stack;
}

StackTable::Entry& StackTable::find(StackId caller, std::uint64_t frame) {
  const std::uint64_t hash = (frame + static_cast<std::uint64_t>(caller) * kGolden) * kGolden;
  for (std::size_t index = hash >> 32;; ++index) {
    Entry& entry = entries_[index & (entries_.size() - 1)];
    if (entry.id == StackId::kEmpty || (entry.frame == frame && entry.caller == caller))
      return entry;
  }
}

StackId StackTable::child_of(StackId caller, Frame frame) {
  Entry& entry = find(caller, frame.bits());
  if (entry.id != StackId::kEmpty) return entry.id;
  const StackId id = add_frame_(caller, frame);
  entry = {frame.bits(), caller, id};
  if (++used_ > entries_.size() / 2) make_room();
  return id;
}

void StackTable::forget() {
  empty_entries();
  previous_.clear();
}

void StackTable::empty_entries() {
  std::ranges::fill(entries_, Entry{});
  used_ = 0;
}

void StackTable::make_room() {
  if (entries_.size() >= most_entries_) return empty_entries();
  const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
  for (const Entry& entry : old) {
    if (entry.id != StackId::kEmpty) find(entry.caller, entry.frame) = entry;
  }
}

}  // namespace fiberscope
