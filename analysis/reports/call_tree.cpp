#include "call_tree.hpp"

#include <algorithm>

namespace fiberscope {

void LineWeights::add(const StackFrame& frame, std::uint64_t weight_ns) {
  auto found = std::ranges::find_if(lines_, [&](const auto& entry) {
    return entry.first.line == frame.line && entry.first.file == frame.file;
  });
  if (found == lines_.end()) found = lines_.insert(found, {frame, 0});
  found->second += weight_ns;
}

StackFrame LineWeights::heaviest() const {
  if (lines_.empty()) return {};
  return std::ranges::max(lines_, {}, [](const auto& entry) { return entry.second; }).first;
}

std::uint32_t CallTree::child_of(std::uint32_t parent, FunctionId function) {
  const auto next = static_cast<std::uint32_t>(nodes_.size());
  const auto [edge, is_new] = edges_.try_emplace(std::uint64_t{parent} << 32 | function, next);
  if (is_new) {
    nodes_[parent].children.push_back(next);
    nodes_.push_back({.function = function});
  }
  return edge->second;
}

std::vector<std::uint32_t> CallTree::heaviest_children(std::uint32_t index,
                                                       std::uint64_t least_ns) const {
  std::vector<std::uint32_t> children = nodes_[index].children;
  std::erase_if(children, [&](std::uint32_t child) { return nodes_[child].total_ns < least_ns; });
  std::ranges::stable_sort(children, std::greater{},
                           [&](std::uint32_t child) { return nodes_[child].total_ns; });
  return children;
}

}  // namespace fiberscope
