#include "analysis/sections.hpp"

#include <algorithm>

#include "analysis/pair_map.hpp"

namespace fiberscope {
namespace {

// Adds up in one pass. Most samples reach their sum without any hashing.
class Adder {
 public:
  Adder(const Selection& selection, const Grouping& grouping)
      : grouping_(grouping),
        grouper_(selection.profile(), selection.processes()),
        first_(selection.profile().nodes.size()) {}

  void add(const Sample& sample) {
    const std::uint32_t group = group_of(sample);
    const StackKey key = StackKey::of(sample);
    std::uint32_t& first = first_[static_cast<std::size_t>(sample.stack)];
    std::uint32_t& index =
        first == 0 || (sums_[first].group == group && sums_[first].stack.key == key)
            ? first
            : others_[{group, key.packed()}];
    if (index == 0) {
      index = static_cast<std::uint32_t>(sums_.size());
      sums_.push_back({group, {key}});
    }
    sums_[index].stack.count += sample.attempts();
    sums_[index].stack.weight_ns += sample.weight_ns;
  }

  Section finish() {
    for (const Sum& sum : std::span(sums_).subspan(1))
      groups_[sum.group].stacks.push_back(sum.stack);
    return build(0, 0);
  }

 private:
  struct Group {
    std::vector<std::pair<std::uint64_t, std::uint32_t>> parts;  // A value, and its group.
    std::vector<WeighedStack> stacks;
    std::pair<std::uint64_t, std::uint32_t> last_part;
  };
  struct Sum {
    std::uint32_t group = 0;
    WeighedStack stack;
  };

  std::uint32_t group_of(const Sample& sample) {
    std::uint32_t group = 0;
    for (const Dimension dimension : grouping_) {
      const std::uint64_t value = grouper_.value_of(dimension, sample);
      if (const auto last = groups_[group].last_part; last.second == 0 || last.first != value) {
        const auto [part, is_new] =
            parts_.try_emplace({group, value}, static_cast<std::uint32_t>(groups_.size()));
        if (is_new) {
          groups_.emplace_back();
          groups_[group].parts.emplace_back(value, part->second);
        }
        groups_[group].last_part = {value, part->second};
      }
      group = groups_[group].last_part.second;
    }
    return group;
  }

  Section build(std::uint32_t index, std::size_t level) {
    Group& group = groups_[index];
    Section section{.stacks = std::move(group.stacks)};
    for (const WeighedStack& stack : section.stacks) section.weight_ns += stack.weight_ns;
    if (level == grouping_.size()) return section;
    std::ranges::sort(group.parts);
    for (const auto& [value, part] : group.parts) {
      section.parts.push_back(build(part, level + 1));
      section.parts.back().label = grouper_.label(grouping_[level], value);
      section.weight_ns += section.parts.back().weight_ns;
    }
    if (grouping_[level] == Dimension::kTask || grouping_[level] == Dimension::kTaskName) {
      std::ranges::stable_sort(section.parts, std::greater{}, &Section::weight_ns);
    }
    return section;
  }

  const Grouping& grouping_;
  Grouper grouper_;
  std::vector<Group> groups_{1};
  PairMap parts_;
  std::vector<Sum> sums_{1};          // Zero stands for none.
  std::vector<std::uint32_t> first_;  // By node: the first sum of its stack,
  PairMap others_;                    // and those in other groups.
};

// Nothing is known of these samples, so they are a group of their own in any grouping.
void add_overflow(Section& all, const Loss& overflow, bool grouped) {
  const WeighedStack lost{{.drop = DropReason::kBufferFull}, overflow.weight_ns, overflow.count};
  all.weight_ns += overflow.weight_ns;
  if (grouped) {
    all.parts.push_back({std::string(kOverflowLabel), overflow.weight_ns, {}, {lost}});
  } else {
    all.stacks.push_back(lost);
  }
}

}  // namespace

Section add_up(const Selection& selection, const Grouping& grouping) {
  Adder adder(selection, grouping);
  for (const Sample& sample : selection.samples()) adder.add(sample);
  Section all = adder.finish();
  if (selection.overflow().weight_ns != 0) {
    add_overflow(all, selection.overflow(), !grouping.empty());
  }
  return all;
}

}  // namespace fiberscope
