#include "analysis/sections.hpp"

#include <algorithm>

#include "analysis/pair_map.hpp"

namespace fiberscope {
namespace {

// Adds up in one pass. Most samples reach their sum without any hashing.
class Adder {
 public:
  Adder(const Selection& selection, const Grouping& grouping)
      : selection_(selection),
        grouping_(grouping),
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
    sums_[index].stack.amount += {selection_.weight_of(sample).value, selection_.count_of(sample)};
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

  std::uint32_t part_of(std::uint32_t group, std::uint64_t value) {
    if (const auto last = groups_[group].last_part; last.second == 0 || last.first != value) {
      const auto [part, is_new] =
          parts_.try_emplace({group, value}, static_cast<std::uint32_t>(groups_.size()));
      if (is_new) {
        groups_.emplace_back();
        groups_[group].parts.emplace_back(value, part->second);
      }
      groups_[group].last_part = {value, part->second};
    }
    return groups_[group].last_part.second;
  }

  // Each nested zone is one more level of groups, and the value 0, for no zone, is the last.
  std::uint32_t group_of(const Sample& sample) {
    std::uint32_t group = 0;
    for (const Dimension& dimension : grouping_) {
      for (std::size_t depth = 0;; ++depth) {
        const std::uint64_t value = grouper_.value_of(dimension, sample, depth);
        group = part_of(group, value);
        if (dimension.kind != Dimension::kZone || value == 0) break;
      }
    }
    return group;
  }

  Section build(std::uint32_t index, std::size_t level, bool in_zone = false) {
    Group& group = groups_[index];
    Section section{.stacks = std::move(group.stacks)};
    for (const WeighedStack& stack : section.stacks) section.amount += stack.amount;
    if (level == grouping_.size()) return section;
    std::ranges::sort(group.parts);
    if (in_zone && group.parts.back().first == 0)
      return build(group.parts.back().second, level + 1);
    const Dimension& dimension = grouping_[level];
    for (const auto& [value, part] : group.parts) {
      const bool is_zone = dimension.kind == Dimension::kZone && value != 0;
      Section& made = section.parts.emplace_back(build(part, is_zone ? level : level + 1, is_zone));
      made.label = in_zone && !is_zone ? "no inner zone" : grouper_.label(dimension, value);
      section.amount += made.amount;
    }
    if (dimension.kind != Dimension::kProcess && dimension.kind != Dimension::kWorker &&
        dimension.kind != Dimension::kState) {
      std::ranges::stable_sort(section.parts, std::greater{},
                               [](const Section& part) { return part.amount.weight; });
    }
    return section;
  }

  const Selection& selection_;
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
  const WeighedStack lost{{.drop = DropReason::kBufferFull},
                          {overflow.weight_ns, static_cast<double>(overflow.count)}};
  all.amount += lost.amount;
  if (grouped) {
    all.parts.push_back({std::string(kOverflowLabel), lost.amount, {}, {lost}});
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
