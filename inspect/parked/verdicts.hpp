// Asks the judge of exits whether the tasks on each of some stacks wait, or have finished.
#pragma once

#include "../program/stack_set.hpp"
#include "routines.hpp"

namespace fiberscope::inspect {

class Verdicts {
 public:
  using Verdict = SuspectStack::Verdict;

  // It is of no use once the modules have changed.
  Verdicts(const Modules& modules, Calls& calls, const Routines& routines)
      : modules_(modules), calls_(calls), routines_(routines) {}

  // Judges them together, because one task's stack is evidence about another's. A stack that an
  // earlier call has decided is not judged again.
  void judge(const StackSet& stacks, const std::set<StackSet::Index>& parked);
  // For a stack that has been judged.
  [[nodiscard]] Verdict of(const Stack& stack) const;

 private:
  const Modules& modules_;
  Calls& calls_;
  const Routines& routines_;
  std::map<std::vector<std::uint64_t>, Verdict> known_;  // By frames, for shallow stacks only.
};

}  // namespace fiberscope::inspect
