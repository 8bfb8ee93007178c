#include "analysis/sections.hpp"

#include <algorithm>

namespace fiberscope {
namespace {

struct Cell {
  std::array<std::uint64_t, 4> values{};
  StackKey key;
  auto operator<=>(const Cell&) const = default;
};

struct CellHash {
  std::size_t operator()(const Cell& cell) const noexcept {
    std::uint64_t hash =
        static_cast<std::uint64_t>(cell.key.stack) + static_cast<std::uint64_t>(cell.key.drop);
    for (const std::uint64_t value : cell.values) hash = hash * 1'000'003 + value;
    return hash;
  }
};

using Sums = std::vector<std::pair<Cell, Loss>>;

Section build(std::span<const Sums::value_type> sums, const Grouping& grouping, std::size_t level,
              const Grouper& grouper) {
  Section section;
  for (const auto& [cell, sum] : sums) {
    section.weight_ns += sum.weight_ns;
    if (level == grouping.size()) section.stacks.push_back({cell.key, sum.weight_ns, sum.count});
  }
  if (level == grouping.size()) return section;
  while (!sums.empty()) {
    const std::uint64_t value = sums.front().first.values[level];
    const auto end = std::ranges::find_if(
        sums, [&](const auto& sum) { return sum.first.values[level] != value; });
    section.parts.push_back(build({sums.begin(), end}, grouping, level + 1, grouper));
    section.parts.back().label = grouper.label(grouping[level], value);
    sums = {end, sums.end()};
  }
  if (grouping[level] == Dimension::kTask || grouping[level] == Dimension::kTaskName) {
    std::ranges::stable_sort(section.parts, std::greater{}, &Section::weight_ns);
  }
  return section;
}

// Nothing is known of these samples, so they are a group of their own in any grouping.
void add_overflow(Section& all, const Loss& overflow, bool grouped) {
  const WeighedStack lost{{.drop = DropReason::kBufferFull}, overflow.weight_ns, overflow.count};
  all.weight_ns += overflow.weight_ns;
  if (grouped) {
    all.parts.push_back({"after the recording was full", overflow.weight_ns, {}, {lost}});
  } else {
    all.stacks.push_back(lost);
  }
}

}  // namespace

Section add_up(const Selection& selection, const Grouping& grouping) {
  Grouper grouper(selection.profile());
  std::unordered_map<Cell, Loss, CellHash> cells;
  for (const Sample& sample : selection.samples()) {
    Cell cell{.key = StackKey::of(sample)};
    for (std::size_t i = 0; i < grouping.size(); ++i)
      cell.values.at(i) = grouper.value_of(grouping[i], sample);
    Loss& sum = cells[cell];
    sum.count += sample.attempts();
    sum.weight_ns += sample.weight_ns;
  }
  Sums sums(cells.begin(), cells.end());
  std::ranges::sort(sums, {}, &Sums::value_type::first);
  Section all = build(sums, grouping, 0, grouper);
  if (selection.overflow().weight_ns != 0)
    add_overflow(all, selection.overflow(), !grouping.empty());
  return all;
}

}  // namespace fiberscope
