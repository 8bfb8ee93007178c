// Decodes the records for what is in annotations.hpp. Each throws protozero::exception if
// malformed.
#pragma once

#include "read_records.hpp"

namespace fiberscope {

// Reads those of one chunk, in order. Stacks are left as the file's ids.
class AnnotationReader {
 public:
  // `texts` maps the chunk's own text numbers to the table's, and grows as the chunk is read.
  AnnotationReader(const std::vector<std::uint32_t>& texts, const SymbolTable& symbols)
      : texts_(texts), symbols_(symbols) {}

  static std::pair<std::uint32_t, LabelSet> label_set(std::string_view record);
  Marker marker(std::string_view record);
  std::pair<std::string, CounterValue> counter(std::string_view record);
  Allocation allocation(std::string_view record);
  Free free(std::string_view record);

 private:
  template <typename Visit>
  void read_origin(std::string_view record, EventOrigin& origin, Visit visit_other);
  [[nodiscard]] std::string name(std::uint64_t number) const;

  const std::vector<std::uint32_t>& texts_;
  const SymbolTable& symbols_;
  Cycles cycles_{};
  TaskId task_{};
  Cycles counter_cycles_{};
  std::uint64_t allocation_ = 0;
};

}  // namespace fiberscope
