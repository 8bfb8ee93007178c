// The page's tables of what `report` and `tasks` lead with.
#pragma once

#include "analysis/findings.hpp"
#include "analysis/json.hpp"
#include "numbering.hpp"

namespace fiberscope {

class Findings {
 public:
  explicit Findings(Overview overview);

  void number(Numbering<TaskId>& tasks) const;
  // Adds fields to an open object.
  void write_facts(Json& json) const;
  // The tables "findings", "runningKinds" and "waitingPlaces".
  void write(Json& json, const Numbering<TaskId>& tasks) const;

 private:
  Overview overview_;
  std::size_t all_kinds_ = 0;  // Before the lists were cut short.
  std::size_t all_places_ = 0;
};

}  // namespace fiberscope
