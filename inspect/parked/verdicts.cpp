#include "verdicts.hpp"

#include "inspect/exit_judge.hpp"

namespace fiberscope::inspect {
namespace {

// The way out of a runtime takes a few frames, even when it is not optimised.
bool may_have_finished(const Stack& stack) {
  constexpr std::size_t kDeepestExit = 16;
  return stack.frames.size() <= kDeepestExit && stack.end <= StackEnd::kFramePointer;
}

StackId add_stack(Profile& profile, const Modules& modules, const Stack& stack) {
  StackId id = StackId::kEmpty;
  for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
    profile.nodes.push_back({id, modules.locate(*frame)});
    id = StackId{profile.nodes.size() - 1};
  }
  return id;
}

}  // namespace

void Verdicts::judge(const StackSet& stacks, const std::set<StackSet::Index>& parked) {
  const auto is_new = [&](StackSet::Index index) {
    return may_have_finished(stacks[index]) && !known_.contains(stacks[index].frames);
  };
  if (std::ranges::none_of(parked, is_new)) return;

  Profile profile;
  for (const LoadedModule* module : modules_.loaded())
    profile.modules[module->info.id] = module->info;
  for (const Routines::Routine& routine : routines_.all()) {
    SwitchRoutine& record = profile.switch_routines[routine.record.id] = routine.record;
    if (!is_c_library(modules_.at(routine.code.low))) record.how = SwitchRoutine::kRedirected;
  }
  std::vector<const Stack*> suspects;
  for (const StackSet::Index index : parked) {
    const Stack& stack = stacks[index];
    const StackId id = add_stack(profile, modules_, stack);
    if (!may_have_finished(stack) || (!is_new(index) && of(stack) != Verdict::kUndecided)) {
      profile.samples.push_back({.stack = id, .state = SampleState::kParked});
      continue;
    }
    suspects.push_back(&stack);
    SuspectStack& suspect = profile.suspects.emplace_back(SuspectStack{id});
    if (is_start_of_ucontext(modules_, stack.returns_to)) {
      suspect.entry = modules_.locate(calls_.function_of(stack.frames.back()));
    } else if (stack.returns_to != 0) {
      suspect.returns_to = modules_.locate(stack.returns_to - 1);
    }
  }
  judge_exits(profile, modules_.files());
  for (std::size_t index = 0; index < suspects.size(); ++index) {
    known_[suspects[index]->frames] = profile.suspects[index].verdict;
  }
}

Verdicts::Verdict Verdicts::of(const Stack& stack) const {
  const auto known = may_have_finished(stack) ? known_.find(stack.frames) : known_.end();
  return known != known_.end() ? known->second : Verdict::kWaiting;
}

}  // namespace fiberscope::inspect
