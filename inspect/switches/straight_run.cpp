#include "straight_run.hpp"

#include <algorithm>

namespace fiberscope::inspect {

Listing::Listing(const ModuleCode& code, const Region& region)
    : region_(region), convention_(code.convention()), instructions_(code.decode(region)) {
  for (std::size_t index = 0; index < size(); ++index) {
    const Instruction& instruction = instructions_[index];
    if (instruction.flow == Flow::kBranch) branch_targets_.insert(instruction.target);
    if (instruction.flow == Flow::kJump && instruction.target == 0) ++computed_jumps_;
    if (instruction.target != 0 && !note_if_skip(index)) joins_.insert(instruction.target);
    for (const Step& step : instruction.steps) {
      if (step.kind == Step::kMove && step.from == kModuleBase) {
        joins_.insert(static_cast<std::uint64_t>(step.offset));
      }
    }
  }
}

bool Listing::note_if_skip(std::size_t index) {
  constexpr std::size_t kLongestSkip = 12;
  if (instructions_[index].flow != Flow::kBranch) return false;
  const auto writes_sp = [&](const Step& step) { return step.writes(convention_.sp); };
  for (std::size_t end = index + 1; end < std::min(size(), index + kLongestSkip); ++end) {
    const Instruction& next = instructions_[end];
    if (next.address == instructions_[index].target) {
      skips_.insert(index);
      while (++index < end) skipped_.insert(index);
      return true;
    }
    if (next.flow != Flow::kNext || std::ranges::any_of(next.steps, writes_sp)) break;
  }
  return false;
}

void Listing::run(Evaluator& evaluator, std::size_t first, std::size_t end) const {
  for (std::size_t index = first; index < end; ++index) {
    evaluator.run(instructions_.at(index), may_be_skipped(index));
  }
}

StraightRun run_around(const Listing& listing, std::size_t pivot) {
  // Several times what the longest known routine takes to save or load its registers.
  constexpr std::size_t kReach = 200;
  StraightRun run{pivot, pivot, pivot};
  while (run.first > 0 && pivot - run.first < kReach && listing[run.first - 1].falls_through()) {
    --run.first;
  }
  const Region& region = listing.region();
  const bool follows_an_end = run.first == 0 || !listing[run.first - 1].falls_through();
  run.begins_at_entry = run.first == 0 && region.is_function;
  while (!run.begins_at_entry && listing[run.first].is_padding) ++run.first;
  if (!region.has_unwind_info && follows_an_end && !listing.is_branched_to(run.first)) {
    run.begins_at_entry = true;
  }
  while (run.last + 1 < listing.size() && run.last - pivot < kReach &&
         listing[run.last].falls_through()) {
    ++run.last;
  }
  return run;
}

}  // namespace fiberscope::inspect
