// Numbers the stacks that samples have, and writes them as two trees of functions: one with
// scheduler plumbing folded, and one with every frame.
#pragma once

#include "analysis/json.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

class CallTrees {
 public:
  explicit CallTrees(const Profile& profile) : profile_(profile) {}

  // A row of the table "stacks".
  std::uint32_t row_of(StackKey key);

  // The tables "stacks", "folded", "whole" and "functions".
  void write(Json& json) const;

 private:
  const Profile& profile_;
  std::vector<StackKey> keys_;
  std::unordered_map<std::uint64_t, std::uint32_t> rows_;
};

}  // namespace fiberscope
