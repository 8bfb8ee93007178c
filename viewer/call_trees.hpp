// Numbers the stacks that samples have, and writes them as two trees of source lines: one with
// scheduler plumbing folded, and one with every frame.
#pragma once

#include "analysis/json.hpp"
#include "analysis/stacks.hpp"
#include "viewer/page.hpp"

namespace fiberscope {

class CallTrees {
 public:
  explicit CallTrees(const Profile& profile) : profile_(profile) {}

  // A row of the table "stacks".
  std::uint32_t row_of(StackKey key);

  // The tables "stacks", "folded", "whole", "places" and "functions", and those of SourceLines.
  void write(Json& json, const PageOptions& options) const;

 private:
  const Profile& profile_;
  std::vector<StackKey> keys_;
  std::unordered_map<std::uint64_t, std::uint32_t> rows_;
};

}  // namespace fiberscope
