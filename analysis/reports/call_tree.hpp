// Stacks merged by function, from one end.
#pragma once

#include "analysis/stacks.hpp"

namespace fiberscope {

// Weight by source line, to say where in a function most of it lies.
class LineWeights {
 public:
  void add(const StackFrame& frame, std::uint64_t weight_ns);
  [[nodiscard]] StackFrame heaviest() const;

 private:
  std::vector<std::pair<StackFrame, std::uint64_t>> lines_;
};

class CallTree {
 public:
  struct Node {
    FunctionId function = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;  // Of the paths that end here.
    LineWeights lines;
    std::vector<std::uint32_t> children;
  };

  template <typename Path>
  void add(const Path& path, std::uint64_t weight_ns) {
    std::uint32_t at = 0;
    nodes_[0].total_ns += weight_ns;
    for (const StackFrame& frame : path) {
      at = child_of(at, frame.function);
      nodes_[at].total_ns += weight_ns;
      nodes_[at].lines.add(frame, weight_ns);
    }
    nodes_[at].self_ns += weight_ns;
  }

  // Node 0 stands for all paths.
  [[nodiscard]] const Node& node(std::uint32_t index) const { return nodes_[index]; }
  [[nodiscard]] std::vector<std::uint32_t> heaviest_children(std::uint32_t index,
                                                             std::uint64_t least_ns) const;

 private:
  std::uint32_t child_of(std::uint32_t parent, FunctionId function);

  std::vector<Node> nodes_{1};
  std::unordered_map<std::uint64_t, std::uint32_t> edges_;
};

}  // namespace fiberscope
