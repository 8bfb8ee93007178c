#include "parked_tasks.hpp"

#include "roots.hpp"

namespace fiberscope::inspect {
namespace {

using Verdict = Verdicts::Verdict;

class TaskChooser {
 public:
  TaskChooser(CodeKnowledge& code, const Moment& moment, const StackSet& stacks, bool has_run)
      : code_(code), moment_(moment), stacks_(stacks), has_run_(has_run) {}

  std::vector<Candidate> choose(const ContextScan& scan) {
    const std::vector<Support> support = weigh_support(scan, stacks_, code_, moment_);
    std::vector<Candidate> all;
    for (std::size_t index = 0; index < support.size(); ++index) {
      all.push_back({&scan.contexts[index], support[index]});
    }
    std::ranges::sort(all, {},
                      [](const Candidate& one) { return std::pair(one.top(), one.context->sp); });
    std::vector<Candidate> chosen;
    for (auto first = all.begin(); first != all.end();) {
      const auto end = std::find_if(
          first, all.end(), [&](const Candidate& one) { return one.top() != first->top(); });
      Candidate best = best_of({first, end});
      best.is_of_thread = owner_of(best).has_value();
      if (best.support != Support::kNone && !is_running(best)) chosen.push_back(best);
      first = end;
    }
    drop_false_roots(scan, chosen);
    drop_stacks_of_cut_walks(chosen);
    drop_finished(chosen);
    ContextReader reader(code_.modules, code_.routines);
    for (Candidate& one : chosen) look_again(one, reader);
    return chosen;
  }
  [[nodiscard]] bool any_changed() const { return any_changed_; }

 private:
  [[nodiscard]] const Stack& stack_of(const Candidate& one) const {
    return stacks_[one.context->stack];
  }
  [[nodiscard]] bool is_setjmp(const Candidate& one) const {
    return code_.routines.all()[one.context->routine].kind == SwitchKind::kSetjmp;
  }

  // Whether `deeper` was called from the frame that `outer` begins in.
  [[nodiscard]] bool is_called_from(const Candidate& deeper, const Candidate& outer) const {
    const std::vector<std::uint64_t>& inner = stack_of(deeper).frames;
    const std::vector<std::uint64_t>& frames = stack_of(outer).frames;
    return inner.size() >= frames.size() &&
           std::equal(frames.rbegin(), frames.rend() - 1, inner.rbegin()) &&
           code_.calls.function_of(inner[inner.size() - frames.size()]) ==
               code_.calls.function_of(frames.front());
  }

  // Of one stack's contexts, deepest first.
  [[nodiscard]] Candidate best_of(std::span<const Candidate> contexts) const {
    Candidate best = contexts.front();
    for (const Candidate& next : contexts.subspan(1)) {
      // A setjmp further out, in a frame that is still there, is waiting for an error.
      if (is_setjmp(next) && best.support > Support::kUnheld && is_called_from(best, next))
        continue;
      if (next.support > best.support) {
        const Context* deeper = best.support == Support::kUnheld ? best.context : best.deeper;
        best = next;
        if (next.context->is_guess) best.deeper = deeper;
      } else if (next.support == Support::kHeld && best.support == Support::kHeld) {
        // The task is there, but it is not known at which of the two it waits.
        best.in_doubt |= next.context->stack != best.context->stack;
      }
    }
    return best;
  }

  // Whether the call through a pointer at which it seems parked is also further out on its stack.
  // That is how the stale frames of a deeper wait look, once the task has parked above them.
  [[nodiscard]] bool hangs_from_own_switch(const Candidate& one) const {
    const std::vector<std::uint64_t>& frames = stack_of(one).frames;
    return one.context->is_guess && std::ranges::count(frames, frames.front()) > 1;
  }

  // A task that ran while it was being read may have left a torn stack, or a stale context that is
  // better supported than its new one.
  void look_again(Candidate& one, ContextReader& reader) {
    const bool is_unheld = one.support == Support::kUnheld;
    const bool has_changed = has_run_ && reader.has_changed(*one.context);
    one.has_moved = has_run_ && (has_changed || is_unheld) &&
                    !reader.is_still_parked_on(*one.context, stack_of(one));
    one.has_moved |= has_run_ && hangs_from_own_switch(one);
    any_changed_ |= has_changed || one.has_moved;
    // One that has run had moved on before its pointer was looked for.
    one.in_doubt |= is_unheld && !has_changed && !one.has_moved;
  }

  [[nodiscard]] bool is_running(const Candidate& one) const {
    for (std::size_t index = 0; index < moment_.threads.size(); ++index) {
      const auto& registers = moment_.threads[index].registers;
      const bool is_inside =
          registers && registers->sp >= one.context->sp && registers->sp <= one.top();
      if (is_inside || moment_.walks[index].root_sp == one.top()) return true;
    }
    if (one.support > Support::kOnStack || stack_of(one).root != Root::kDeclared) return false;
    const auto owner = owner_of(one);
    if (!owner) return false;
    const ThreadState& thread = moment_.threads[*owner];
    return !thread.registers ||
           (moment_.walks[*owner].root_sp == 0 &&
            code_.modules.target().mapping_at(one.top()).contains(thread.registers->sp));
  }

  [[nodiscard]] std::optional<std::size_t> owner_of(const Candidate& one) const {
    return owner_of_stack(code_.modules.target(), moment_.threads, stack_of(one).root, one.top());
  }

  void drop_false_roots(const ContextScan& scan, std::vector<Candidate>& chosen) {
    using enum RootJudge::Finding;
    const RootJudge judge(code_, moment_, stacks_, scan, chosen);
    for (Candidate& one : chosen) {
      // A stack may be merely cut short: in generated code, a missing library or missing memory.
      // A walk also gives up at a huge frame, which a runtime's own pointer outweighs.
      const bool is_cut = stack_of(one).end != StackEnd::kOutOfBounds || moment_.lacks_memory ||
                          one.support == Support::kHeld;
      const RootJudge::Finding if_rootless = is_cut ? kInDoubt : kFalse;
      const RootJudge::Finding finding = one.context->root_sp != 0 ? judge.judge(one) : if_rootless;
      if (finding == kTrue) continue;
      one.in_doubt = true;
      if (finding == kFalse || one.support < Support::kSetjmp || one.context->is_guess) {
        one.support = Support::kNone;
      }
    }
    std::erase_if(chosen, [](const Candidate& one) { return one.support == Support::kNone; });
  }

  // A thread whose walk found no root, as in generated code, is on the stack whose root is next
  // above it, if that is nearer than any two stacks are to each other. `chosen` is in order.
  void drop_stacks_of_cut_walks(std::vector<Candidate>& chosen) const {
    if (chosen.size() < 2) return;
    std::uint64_t spacing = UINT64_MAX;
    for (std::size_t index = 1; index < chosen.size(); ++index) {
      spacing = std::min(spacing, chosen[index].top() - chosen[index - 1].top());
    }
    for (std::size_t index = 0; index < moment_.threads.size(); ++index) {
      const auto& registers = moment_.threads[index].registers;
      if (!registers || moment_.walks[index].root_sp != 0) continue;
      const auto above = std::ranges::upper_bound(chosen, registers->sp, {}, &Candidate::top);
      if (above != chosen.end() && above->support < Support::kHeld &&
          above->top() - registers->sp < spacing &&
          code_.modules.target().mapping_at(registers->sp).contains(above->top() - 1)) {
        chosen.erase(above);
      }
    }
  }

  void drop_finished(std::vector<Candidate>& chosen) {
    std::set<StackSet::Index> parked;
    for (const Candidate& one : chosen) {
      if (one.is_of_thread) continue;
      parked.insert(one.context->stack);
      if (one.deeper != nullptr) parked.insert(one.deeper->stack);
    }
    code_.verdicts.judge(stacks_, parked);
    std::map<StackSet::Index, Verdict> verdicts;
    for (const StackSet::Index index : parked) verdicts[index] = code_.verdicts.of(stacks_[index]);
    const auto is = [&](const Context* context, Verdict verdict) {
      const auto found = context != nullptr ? verdicts.find(context->stack) : verdicts.end();
      return found != verdicts.end() && found->second == verdict;
    };
    for (Candidate& one : chosen) one.in_doubt |= is(one.context, Verdict::kUndecided);
    std::erase_if(chosen, [&](const Candidate& one) {
      return is(one.context, Verdict::kFinished) || is(one.deeper, Verdict::kFinished);
    });
  }

  CodeKnowledge& code_;
  const Moment& moment_;
  const StackSet& stacks_;
  bool has_run_;  // The program, while its memory was searched.
  bool any_changed_ = false;
};

void list_routines(const Routines& routines, const std::set<std::uint16_t>& used,
                   ParkedTasks& found) {
  for (const Routines::Routine& routine : routines.all()) {
    SwitchRoutine record = routine.record;
    if (used.contains(static_cast<std::uint16_t>(record.id - 1))) {
      record.how = SwitchRoutine::kRead;
    } else if (routine.kind == SwitchKind::kCopy) {
      record.reason = "it copies the stacks of parked tasks away";
      found.copies_stacks = used.empty();
    } else if (routine.kind == SwitchKind::kSwap && !routine.layout.known() && !routine.is_unused) {
      record.reason = "it leaves no address of code by which a parked task could be found";
    } else {
      continue;
    }
    found.routines.push_back(record);
  }
}

}  // namespace

ParkedTasks find_parked_tasks(CodeKnowledge& code, const Moment& moment,
                              const std::function<bool()>& is_cancelled) {
  const Target& target = code.modules.target();
  const std::uint64_t before = target.progress();
  ParkedTasks found;
  const ContextScan scan =
      scan_for_contexts(code.modules, code.calls, code.routines, found.stacks, is_cancelled);
  if (is_cancelled()) return {};
  const bool has_run = moment.is_running || target.progress() != before;
  TaskChooser chooser(code, moment, found.stacks, has_run);
  std::vector<StackOwner> owners;
  std::set<std::uint16_t> used;
  for (const Candidate& one : chooser.choose(scan)) {
    found.tasks.push_back({one.top(), one.context->stack, one.in_doubt, one.has_moved});
    used.insert(one.context->routine);
    const bool is_sure = !one.in_doubt && !one.has_moved;
    const std::int32_t saved = code.routines.all()[one.context->routine].layout.sp_offset;
    owners.push_back({is_sure ? one.top() : 0,
                      is_sure ? one.context->sp + static_cast<std::uint64_t>(saved) : 0,
                      one.context->stack, one.is_of_thread});
  }
  for (const WalkedThread& walk : moment.walks) {
    found.thread_roots.emplace_back(walk.stack.root, walk.root_sp);
    owners.push_back({.top = walk.root_sp});
  }
  const std::vector<LockWait> waits = find_lock_waits(code.modules, found.stacks, owners, has_run);
  for (std::size_t index = 0; index < found.tasks.size(); ++index)
    found.tasks[index].wait = waits[index];
  found.were_switching = chooser.any_changed();
  list_routines(code.routines, used, found);
  return found;
}

}  // namespace fiberscope::inspect
