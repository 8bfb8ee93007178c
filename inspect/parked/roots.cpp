#include "roots.hpp"

namespace fiberscope::inspect {

RootJudge::RootJudge(CodeKnowledge& code, const Moment& moment, const StackSet& stacks,
                     const ContextScan& scan, std::span<const Candidate> chosen)
    : code_(code), moment_(moment), stacks_(stacks) {
  for (std::size_t index = 0; index < stacks.size(); ++index) {
    const Stack& stack = stacks[static_cast<StackSet::Index>(index)];
    if (stack.root == Root::kDeclared)
      declared_.insert(code.calls.function_of(stack.frames.back()));
  }
  declared_.erase(0);
  for (const Context& context : scan.contexts) {
    if (!by_stack_.contains(context.stack)) note_inner_functions(stacks[context.stack]);
    family_of(context.stack);
  }
  for (const WalkedThread& walk : moment.walks) note_inner_functions(walk.stack);
  std::set<std::pair<StackSet::Index, Support>> tried;
  for (const Candidate& one : chosen) {
    if (one.context->root_sp == 0 || one.is_of_thread) continue;
    Family& family = family_of(one.context->stack);
    if (!family.is_plausible && tried.emplace(one.context->stack, one.support).second) {
      family.is_plausible = can_begin_task(one);
    }
    if (one.support < Support::kSetjmp) continue;
    ++family.held;
    family.layouts.insert(code.routines.first_alike(one.context->routine));
  }
  place_neighbours(scan);
}

RootJudge::Family& RootJudge::family_of(StackSet::Index index) {
  Family*& family = by_stack_[index];
  if (family != nullptr) return *family;
  const Stack& stack = stacks_[index];
  std::uint64_t mark = stack.root == Root::kPlanted ? stack.returns_to : 0;
  // A function may declare itself a root only past the switch at which a new task waits.
  if (stack.root == Root::kDeclared ||
      (stack.root == Root::kPlanted &&
       declared_.contains(code_.calls.function_of(stack.frames.back())))) {
    mark = kDeclared;
  }
  family = &families_[{mark, mark != 0 ? 0 : code_.calls.function_of(stack.frames.back())}];
  family->mark = mark;
  family->is_certain = mark == kDeclared || is_start_of_ucontext(code_.modules, mark);
  family->is_plausible |= family->is_certain;
  return *family;
}

void RootJudge::note_inner_functions(const Stack& stack) {
  for (std::size_t index = 0; index + 1 < stack.frames.size(); ++index) {
    if (!inner_frames_.insert(stack.frames[index]).second) continue;
    inner_functions_.insert(code_.calls.function_of(stack.frames[index]));
  }
}

bool RootJudge::can_begin_task(const Candidate& one) {
  const Stack& stack = stacks_[one.context->stack];
  const std::uint64_t function = code_.calls.function_of(stack.frames.back());
  if (function == 0) return false;
  // A runtime may start a task by a longjmp into the function that made it, on another stack.
  if (one.support == Support::kSetjmp && !one.context->is_guess && stack.frames.size() > 1 &&
      code_.routines.calls_setjmp(function)) {
    return !inner_functions_.contains(function);
  }
  return !inner_functions_.contains(function) && !code_.calls.is_called_directly(function);
}

void RootJudge::place_neighbours(const ContextScan& scan) {
  for (const Context& context : scan.contexts) {
    const Family* family = by_stack_.at(context.stack);
    if (context.root_sp != 0 && family->is_plausible)
      neighbours_.push_back({context.root_sp, family});
  }
  for (const ThreadState& thread : moment_.threads) {
    if (thread.registers) neighbours_.push_back({thread.registers->sp});
  }
  std::ranges::sort(neighbours_, {}, &Neighbour::root_sp);
  std::map<const Family*, std::pair<std::uint64_t, std::uint64_t>> last_and_least;
  for (const Neighbour& next : neighbours_) {
    auto& [last, least] = last_and_least.try_emplace(next.family, 0, UINT64_MAX).first->second;
    if (last != 0 && last != next.root_sp) least = std::min(least, next.root_sp - last);
    last = next.root_sp;
  }
  for (auto& [key, family] : families_) {
    if (last_and_least.contains(&family)) family.spacing = last_and_least[&family].second;
  }
}

bool RootJudge::outweighs(const Family& one, const Family& other) {
  return one.is_certain || (one.is_plausible && (one.held > other.held || !other.is_plausible));
}

// The stack in whose unused part this one would lie.
const RootJudge::Neighbour* RootJudge::enclosing(const Candidate& one, const Family& family) const {
  // Few programs go deeper than this and come back. A thread's stack pointer gives no spacing, and
  // no stack is left with less room than the second figure.
  constexpr std::uint64_t kDeepestUse = 64 << 10;
  constexpr std::uint64_t kLeastRoom = 2 << 10;
  const std::uint64_t root_sp = one.context->root_sp;
  const AddressRange mapping = code_.modules.target().mapping_at(root_sp - 1);
  for (auto above = std::ranges::upper_bound(neighbours_, root_sp, {}, &Neighbour::root_sp);
       above != neighbours_.end() && above->root_sp - root_sp < kDeepestUse &&
       above->root_sp <= mapping.high;
       ++above) {
    const std::uint64_t reach = above->family != nullptr ? above->family->spacing / 2 : kLeastRoom;
    const bool counts = above->family == nullptr || outweighs(*above->family, family);
    if (counts && above->root_sp - root_sp < reach) return &*above;
  }
  return nullptr;
}

RootJudge::Finding RootJudge::judge(const Candidate& one) const {
  const Family& family = *by_stack_.at(one.context->stack);
  if (family.is_certain) return Finding::kTrue;
  if (one.context->is_guess && !family.is_plausible) return Finding::kFalse;
  const std::uint16_t layout = code_.routines.first_alike(one.context->routine);
  bool has_rival = false;
  bool rival_begins_otherwise = false;
  for (const auto& [key, other] : families_) {
    if (!other.layouts.contains(layout) || !outweighs(other, family)) continue;
    // All stacks of swapcontext's begin in the one way.
    if (other.is_certain && other.mark != kDeclared) return Finding::kFalse;
    has_rival = true;
    rival_begins_otherwise |= other.mark != family.mark;
  }
  const Neighbour* around = enclosing(one, family);
  if (family.is_plausible) {
    if (around != nullptr) {
      const bool is_alike = around->family != nullptr && around->family->mark == family.mark;
      return is_alike ? Finding::kInDoubt : Finding::kFalse;
    }
    // Two runtimes may have copies of one routine.
    const bool is_own_runtime = family.mark != 0 && family.held > 1;
    return rival_begins_otherwise && !is_own_runtime ? Finding::kInDoubt : Finding::kTrue;
  }
  // The function is called somewhere, but a program may use it to begin its tasks too.
  if (around != nullptr || rival_begins_otherwise) return Finding::kFalse;
  const bool is_inner =
      inner_functions_.contains(code_.calls.function_of(stacks_[one.context->stack].frames.back()));
  if (is_inner) return has_rival ? Finding::kFalse : Finding::kInDoubt;
  return !has_rival && family.held > 1 ? Finding::kTrue : Finding::kInDoubt;
}

}  // namespace fiberscope::inspect
