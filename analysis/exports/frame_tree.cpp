#include "frame_tree.hpp"

#include <algorithm>

#include "tracks.hpp"

namespace fiberscope {

FrameTree::FrameTree(const Selection& selection, Stacks& stacks, const Grouping& by, Detail detail)
    : stacks_(stacks),
      by_(by),
      detail_(detail),
      grouper_(selection.profile(), selection.processes()),
      groups_(by.size()) {}

std::uint32_t FrameTree::callee_of(std::uint32_t caller, const StackFrame& frame) {
  const std::uint32_t identity = detail_ == Detail::kFunctions ? frame.function : frame.site;
  const auto [callee, is_new] = callees_.try_emplace(std::uint64_t{caller} << 32 | identity,
                                                     static_cast<std::uint32_t>(nodes_.size()));
  if (is_new) nodes_.push_back({caller, frame});
  return callee->second;
}

std::uint32_t FrameTree::group_of(const Sample& sample) {
  if (is_overflow(sample) && !by_.empty()) return callee_of(0, stacks_.mark(kOverflowLabel));
  std::uint32_t node = 0;
  for (std::size_t i = 0; i < by_.size(); ++i) {
    for (std::size_t depth = 0; depth == 0 || by_[i].kind == Dimension::kZone; ++depth) {
      const std::uint64_t value = grouper_.value_of(by_[i], sample, depth);
      if (value == 0 && depth != 0) break;
      std::uint32_t& group = groups_[i][{node, value}];
      if (group == 0) group = callee_of(node, stacks_.mark(grouper_.label(by_[i], value)));
      node = group;
    }
  }
  return node;
}

std::uint32_t FrameTree::leaf_of(const Sample& sample) {
  const StackKey key = StackKey::of(sample);
  std::uint32_t node = group_of(sample);
  std::uint32_t& leaf = leaves_[{node, key.packed()}];
  if (leaf != 0) return leaf;
  const auto frames = stacks_.frames(key);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
    node = callee_of(node, *frame);
  return leaf = node;
}

std::span<const FunctionId> FrameTree::functions_down_to(std::uint32_t leaf) {
  path_.clear();
  for (; leaf != 0; leaf = nodes_[leaf].caller) path_.push_back(nodes_[leaf].frame.function);
  std::ranges::reverse(path_);
  return path_;
}

}  // namespace fiberscope
