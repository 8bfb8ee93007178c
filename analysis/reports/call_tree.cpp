#include "call_tree.hpp"

#include <algorithm>
#include <utility>

namespace fiberscope {

void LineWeights::add(const StackFrame& frame, std::uint64_t weight) {
  auto found = std::ranges::find_if(lines_, [&](const auto& entry) {
    return entry.first.line == frame.line && entry.first.file == frame.file;
  });
  if (found == lines_.end()) found = lines_.insert(found, {frame, 0});
  found->second += weight;
}

StackFrame LineWeights::heaviest() const {
  if (lines_.empty()) return {};
  return std::ranges::max(lines_, {}, [](const auto& entry) { return entry.second; }).first;
}

std::vector<CallTree::Node> CallTree::children(const Node& parent, std::uint64_t least) {
  const auto paths = std::span(paths_).subspan(parent.first_path, parent.path_count);
  site_weights_.resize(frames_.size());
  scratch_.clear();
  sites_.clear();
  std::vector<Node> children;
  for (const Path& path : paths) {
    if (path.next == path.end) continue;
    const StackFrame& frame = frames_[steps_[path.next]];
    scratch_.push_back({path.next + 1, path.end, path.amount});
    sites_.push_back(frame.site);
    if (frame.function >= child_of_.size()) child_of_.resize(frame.function + 1);
    std::uint32_t& number = child_of_[frame.function];
    if (number == 0) {
      children.push_back({frame});
      number = static_cast<std::uint32_t>(children.size());
    }
    Node& child = children[number - 1];
    child.total += path.amount;
    if (path.next + 1 == path.end) child.self += path.amount;
    ++child.path_count;
    site_weights_[frame.site] += path.amount.weight;
  }

  std::size_t taken = parent.first_path;
  for (Node& child : children) {
    child.first_path = taken;
    taken += std::exchange(child.path_count, 0);
  }
  std::vector<LineWeights> lines(children.size());
  for (std::size_t i = 0; i < scratch_.size(); ++i) {
    const StackFrame& frame = frames_[sites_[i]];
    const std::size_t index = child_of_[frame.function] - 1;
    paths_[children[index].first_path + children[index].path_count++] = scratch_[i];
    if (site_weights_[frame.site] != 0)
      lines[index].add(frame, std::exchange(site_weights_[frame.site], 0));
  }
  for (std::size_t i = 0; i < children.size(); ++i) {
    child_of_[children[i].frame.function] = 0;
    if (children[i].total.weight != 0) children[i].frame = lines[i].heaviest();
  }
  std::erase_if(children, [&](const Node& child) { return child.total.weight < least; });
  std::ranges::stable_sort(children, std::greater{},
                           [](const Node& child) { return child.total.weight; });
  return children;
}

}  // namespace fiberscope
