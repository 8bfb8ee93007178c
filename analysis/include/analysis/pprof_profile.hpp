// A profile in pprof's profile.proto, added up from any number of recordings. Samples with the same
// stack and labels become one.
#pragma once

#include <set>

#include "analysis/pair_map.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"
#include "analysis/text.hpp"

namespace fiberscope {

struct PprofHeader {
  using Type = std::pair<std::string_view, std::string_view>;  // A name and a unit.

  // Go's four values, and its period.
  static PprofHeader of_heap(bool defaults_to_live, std::uint64_t interval);

  std::vector<Type> sample_types;
  Type period_type;
  std::uint64_t period = 0;
  std::string_view default_type;
  std::uint64_t start_unix_ns = 0;
  std::uint64_t duration_ns = 0;
  std::vector<std::string> comments;
};

class PprofProfile {
 public:
  // One for each sample type. They are rounded when they are written.
  using Values = std::array<long double, 4>;
  enum class Labels : std::uint8_t {
    kAll,
    kAllButTask,
    // For a store that makes a series of each set of labels: no ids, keys that are identifiers, and
    // limits on keys, values and samples. What is beyond a limit is added up under one name.
    kBounded,
  };
  static constexpr std::size_t kMostLabelValues = 100;

  explicit PprofProfile(Labels labels);

  // Adds samples of one recording.
  class Source {
   public:
    Source(PprofProfile& to, const Selection& selection, StackStyle style);

    void add(const Sample& sample, const Values& values, std::uint64_t bytes_label = 0);
    // To the values of PprofHeader::of_heap(), each pair times its factor.
    void add(const Allocation& made, int allocated, int live);

   private:
    [[nodiscard]] std::uint64_t bias_of(const ModuleInfo& module) const;
    std::uint32_t function_of(const StackFrame& frame);
    std::uint32_t location_of(std::span<const StackFrame> frames);
    const std::string& locations_of(StackKey key);
    void add_labels(std::string& row, const Sample& sample);

    PprofProfile& to_;
    const Selection& selection_;
    const Profile& profile_;
    Stacks stacks_;
    std::unordered_map<std::uint32_t, std::uint32_t> mappings_;  // By module.
    PairMap functions_;
    PairMap locations_;
    std::unordered_map<std::uint64_t, std::string> stack_fields_;  // By StackKey.
  };

  // Lets a bounded profile take as many new samples as an empty one.
  void make_room() { most_rows_ = rows_.size() + kMostRows; }
  // With gzip, as pprof's files are.
  void write(Output& out, const PprofHeader& header);

 private:
  std::uint32_t text(std::string_view text);
  // The id of a mapping, a location or a function with these other fields.
  std::uint32_t define(std::uint32_t kind, const std::string& fields);
  void add_label(std::string& row, std::string_view key, std::string_view value);

  static constexpr std::size_t kMostRows = 100'000;

  Labels labels_;
  std::size_t most_rows_ = kMostRows;
  std::string definitions_;  // Encoded, in the order of their ids.
  std::unordered_map<std::string, std::uint32_t> texts_;
  std::map<std::uint32_t, std::unordered_map<std::string, std::uint32_t>> defined_;  // By kind.
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> label_values_;
  // By a sample's encoded fields, but for its values.
  std::unordered_map<std::string, std::size_t> rows_;
  std::vector<Values> values_;
};

}  // namespace fiberscope
