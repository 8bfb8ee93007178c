// The instructions that fall through into one another around a given one.
#pragma once

#include <set>

#include "../code/evaluator.hpp"
#include "../code/module_code.hpp"

namespace fiberscope::inspect {

// A region, decoded, and the places in it that control can come to from elsewhere in it.
class Listing {
 public:
  Listing(const ModuleCode& code, const Region& region);

  [[nodiscard]] const Region& region() const { return region_; }
  [[nodiscard]] const CallingConvention& convention() const { return convention_; }
  [[nodiscard]] std::size_t size() const { return instructions_.size(); }
  [[nodiscard]] const Instruction& operator[](std::size_t index) const {
    return instructions_.at(index);
  }

  // A short branch forward over plain instructions, such as one around saving the FPU's state. The
  // line stays straight, but what the skipped instructions write is not known.
  [[nodiscard]] bool is_skip(std::size_t index) const { return skips_.contains(index); }
  [[nodiscard]] bool may_be_skipped(std::size_t index) const { return skipped_.contains(index); }
  // Something other than a skip jumps there, or takes its address.
  [[nodiscard]] bool is_joined(std::size_t index) const {
    return joins_.contains((*this)[index].address);
  }
  [[nodiscard]] bool is_branched_to(std::size_t index) const {
    return branch_targets_.contains((*this)[index].address);
  }
  // As a `switch` statement does, to places that cannot be read from the code.
  [[nodiscard]] std::size_t computed_jumps() const { return computed_jumps_; }

  // Runs [first, end).
  void run(Evaluator& evaluator, std::size_t first, std::size_t end) const;

 private:
  bool note_if_skip(std::size_t index);

  Region region_;
  const CallingConvention& convention_;
  std::vector<Instruction> instructions_;
  std::set<std::size_t> skips_;
  std::set<std::size_t> skipped_;
  std::set<std::uint64_t> joins_;
  std::set<std::uint64_t> branch_targets_;
  std::size_t computed_jumps_ = 0;
};

// Indexes of a Listing. Branches are taken to fall through, and calls to return.
struct StraightRun {
  std::size_t first = 0;
  std::size_t pivot = 0;
  std::size_t last = 0;
  bool begins_at_entry = false;
};

StraightRun run_around(const Listing& listing, std::size_t pivot);

}  // namespace fiberscope::inspect
