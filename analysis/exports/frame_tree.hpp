// The stacks of an export as a tree, in which a caller comes before its callees.
#pragma once

#include "analysis/exports.hpp"
#include "analysis/pair_map.hpp"

namespace fiberscope {

class FrameTree {
 public:
  struct Node {
    std::uint32_t caller = 0;
    StackFrame frame;
  };
  enum class Detail : std::uint8_t { kFunctions, kAddresses };

  // Each dimension of `by` becomes a frame at the root, and so does each nested zone. The arguments
  // must outlive the tree.
  FrameTree(const Selection& selection, Stacks& stacks, const Grouping& by, Detail detail);

  std::uint32_t leaf_of(const Sample& sample);
  // Node 0 is above all roots, and has no frame.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  // Root first. Valid until the next call.
  std::span<const FunctionId> functions_down_to(std::uint32_t leaf);

 private:
  std::uint32_t callee_of(std::uint32_t caller, const StackFrame& frame);
  std::uint32_t group_of(const Sample& sample);

  Stacks& stacks_;
  const Grouping& by_;
  Detail detail_;
  Grouper grouper_;
  std::vector<Node> nodes_{1};
  std::unordered_map<std::uint64_t, std::uint32_t> callees_;
  std::vector<PairMap> groups_;  // For each dimension: from a node and a value.
  PairMap leaves_;               // From a group's node and a stack.
  std::vector<FunctionId> path_;
};

}  // namespace fiberscope
