// Gives equal stacks one id, and shares the callers of unequal ones. When it is full it forgets
// everything, which costs a few repeated frames in the file and keeps memory bounded.
#pragma once

#include <functional>
#include <vector>

#include "recording/events.hpp"
#include "stackwalk/walk.hpp"

namespace fiberscope {

// Multiplying by it spreads a word over the high bits of a hash.
inline constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

class StackTable {
 public:
  using AddFrame = std::function<StackId(StackId caller, Frame frame)>;
  explicit StackTable(AddFrame add_frame, std::size_t most_entries = std::size_t{1} << 19);

  // `frames` is leaf first.
  StackId intern(std::span<const Frame> frames);
  void forget();
  [[nodiscard]] std::size_t memory_bytes() const { return entries_.size() * sizeof(Entry); }

 private:
  struct Entry {
    std::uint64_t frame = 0;
    StackId caller{};
    StackId id{};  // Empty in an unused entry.
  };

  Entry& find(StackId caller, std::uint64_t frame);
  StackId child_of(StackId caller, Frame frame);
  void empty_entries();
  void make_room();

  AddFrame add_frame_;
  std::size_t most_entries_;
  std::vector<Entry> entries_;
  std::size_t used_ = 0;
  // The previous stack, root first. Most of the next one is usually the same.
  std::vector<std::pair<Frame, StackId>> previous_;
};

}  // namespace fiberscope
