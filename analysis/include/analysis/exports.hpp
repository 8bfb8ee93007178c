// A recording in other tools' formats. All are streamed.
#pragma once

#include "analysis/json.hpp"
#include "analysis/labels.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

struct ExportOptions {
  Grouping by;  // Becomes frames at the root, in formats that have no other place for it.
  bool drops = false;
};

void export_jsonl(Output& out, const Selection& selection, const ExportOptions& options);
void export_collapsed(Output& out, const Selection& selection, const ExportOptions& options);

// Writes stacks as arrays of full names, leaf first.
class JsonStacks {
 public:
  explicit JsonStacks(const Profile& profile) : stacks_(profile, {}) {}
  void write(Json& json, const Sample& sample);

 private:
  Stacks stacks_;
  std::vector<Quoted> names_;
};

}  // namespace fiberscope
