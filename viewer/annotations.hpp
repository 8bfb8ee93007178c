// The page's tables of zones, labels, phases, markers, counters and allocations.
#pragma once

#include "analysis/labels.hpp"
#include "analysis/markers.hpp"
#include "call_trees.hpp"
#include "numbering.hpp"

namespace fiberscope {

// A tag is one value of a dimension: a zone, a phase, or a label. A context is a list of tags, with
// its zones outermost first. Context 0 has none.
class Contexts {
 public:
  explicit Contexts(const Profile& profile);

  // A row of the table "contexts". Equal contexts share one.
  std::uint32_t row_of(const Sample& sample);
  // The same context without the labels that have more than kMostValues values.
  std::uint32_t coarsen(std::uint32_t row);
  // The tables "dimensions", "tags", "contexts" and "tagged".
  void write(Json& json) const;

  static constexpr std::size_t kMostValues = 256;

 private:
  using Tags = std::vector<std::uint32_t>;
  struct Tag {
    std::size_t dimension = 0;
    std::uint64_t value = 0;  // From the Grouper.
  };

  std::uint32_t tag_of(const Dimension& dimension, std::uint64_t value);
  std::uint32_t row_of(Tags tags);

  const Profile& profile_;
  bool with_phases_;
  Grouper grouper_;
  Grouping dimensions_;
  std::vector<std::unordered_map<std::uint64_t, std::uint32_t>> tags_of_;  // By dimension.
  std::vector<Tag> tags_;
  std::map<Tags, std::uint32_t> rows_;
  std::vector<const Tags*> contexts_;  // Into `rows_`.
  std::unordered_map<std::uint64_t, std::uint32_t> known_;
};

inline constexpr std::size_t kMostMarkers = 250'000;
inline constexpr std::size_t kMostCounterValues = 1'000'000;

// Of too many markers, each name keeps an equal number: its longest, or instants spread evenly.
// Of too many values, each stretch of a counter keeps its least, its greatest and its last.
class Annotations {
 public:
  explicit Annotations(const Selection& selection);

  void number(Numbering<TaskId>& tasks, Numbering<WorkerId>& workers) const;
  // Adds fields to an open object.
  void write_facts(Json& json) const;
  void write(Json& json, const Numbering<TaskId>& tasks, const Numbering<WorkerId>& workers,
             CallTrees& trees, Contexts& contexts) const;

 private:
  void write_counters(Json& json) const;
  void write_frees(Json& json) const;

  const Selection& selection_;
  const Profile& profile_;
  std::map<std::string_view, std::size_t> counts_;  // Of all markers, by name.
  std::vector<const Marker*> markers_;
  std::vector<const Allocation*> allocations_;  // Those that count as allocated or as live.
  std::vector<Counter> counters_;
  bool counters_thinned_ = false;
};

}  // namespace fiberscope
