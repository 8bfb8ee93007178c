// The rows that the page's tables give to the recording's ids.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

namespace fiberscope {

// Gives the ids that the page uses consecutive rows, in the order of the ids.
template <typename Id>
class Numbering {
 public:
  void add(Id id) {
    if (rows_.try_emplace(id).second) ids_.push_back(id);
  }
  void finish() {
    std::ranges::sort(ids_);
    for (std::size_t row = 0; row < ids_.size(); ++row) {
      rows_[ids_[row]] = static_cast<std::int64_t>(row);
    }
  }

  [[nodiscard]] const std::vector<Id>& ids() const { return ids_; }
  // -1 if it has none.
  [[nodiscard]] std::int64_t row_of(std::optional<Id> id) const {
    const auto found = id ? rows_.find(*id) : rows_.end();
    return found == rows_.end() ? -1 : found->second;
  }

 private:
  std::vector<Id> ids_;
  std::unordered_map<Id, std::int64_t> rows_;
};

}  // namespace fiberscope
