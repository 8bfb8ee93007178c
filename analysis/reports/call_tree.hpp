// Stacks merged by function, from one end.
//
// Only the nodes that are asked for are ever made. A report shows a few hundred of what may be
// millions, and a whole tree would cost a hash lookup and a cache miss for every frame.
#pragma once

#include "analysis/sections.hpp"

namespace fiberscope {

// Weight by source line, to say where in a function most of it lies.
class LineWeights {
 public:
  void add(const StackFrame& frame, std::uint64_t weight);
  [[nodiscard]] bool empty() const { return lines_.empty(); }
  [[nodiscard]] StackFrame heaviest() const;

 private:
  std::vector<std::pair<StackFrame, std::uint64_t>> lines_;
};

class CallTree {
 public:
  struct Node {
    StackFrame frame;  // At its heaviest line.
    Amount total;
    Amount self;  // Of the paths that end here.
    std::size_t first_path = 0;
    std::size_t path_count = 0;
  };

  template <typename Iterator>
  void add(Iterator first, Iterator last, Amount amount) {
    const std::size_t begin = steps_.size();
    for (; first != last; ++first) {
      if (first->site >= frames_.size()) frames_.resize(first->site + 1);
      frames_[first->site] = *first;
      steps_.push_back(first->site);
    }
    paths_.push_back({begin, steps_.size(), amount});
  }

  // It stands for all paths.
  [[nodiscard]] Node root() const { return {.path_count = paths_.size()}; }
  // Heaviest first. At most once for each node.
  std::vector<Node> children(const Node& parent, std::uint64_t least);

 private:
  struct Path {
    std::size_t next = 0;  // Its steps that no node has taken yet.
    std::size_t end = 0;
    Amount amount;
  };

  std::vector<StackFrame> frames_;  // By site.
  std::vector<std::uint32_t> steps_;
  std::vector<Path> paths_;  // Those through one node lie together.
  std::vector<Path> scratch_;
  std::vector<std::uint32_t> sites_;
  std::vector<std::uint32_t> child_of_;      // By function, plus one. All zero between calls.
  std::vector<std::uint64_t> site_weights_;  // Likewise.
};

}  // namespace fiberscope
