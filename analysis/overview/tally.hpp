// Adds samples up by kind, state and place, and by task.
#pragma once

#include "analysis/findings.hpp"
#include "analysis/pair_map.hpp"
#include "own_places.hpp"

namespace fiberscope {

class Tally {
 public:
  struct Row {
    std::uint32_t kind = 0;
    const Sample* example = nullptr;
    std::uint64_t weight_ns = 0;
    std::uint64_t example_ns = 0;
  };
  struct Life {
    std::uint32_t kind = 0;
    bool is_thread = false;
    std::uint64_t weight_ns = 0;
    Round first = 0;
    const Sample* last = nullptr;
    const Sample* longest = nullptr;
    std::uint64_t longest_ticks = 0;
    std::uint32_t longest_row = 0;
  };

  Tally(const Profile& profile, OwnPlaces& places) : profile_(profile), places_(places) {}

  // In order of time.
  void add(const Sample& sample, std::uint64_t weight_ns);
  // Fills in all but the findings and the span.
  [[nodiscard]] Overview summary() const;

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  [[nodiscard]] const std::unordered_map<TaskId, Life>& lives() const { return lives_; }
  [[nodiscard]] const std::string& kind(std::uint32_t id) const { return kinds_.text(id); }

 private:
  // The row that a place was last counted in, which as a rule is the next one too.
  struct Latest {
    std::uint32_t kind = UINT32_MAX;
    std::uint32_t activity = 0;
    std::uint32_t row = 0;
  };

  const Profile& profile_;
  OwnPlaces& places_;
  SymbolTable kinds_;
  SymbolTable reasons_;
  std::unordered_map<std::uint32_t, std::uint32_t> reason_of_wait_;
  std::unordered_map<TaskId, Life> lives_;
  std::vector<Row> rows_;
  PairMap row_of_;
  std::vector<Latest> latest_at_;  // By place.
};

}  // namespace fiberscope
