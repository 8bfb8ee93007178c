#include "switch_shapes.hpp"

#include <algorithm>

namespace fiberscope::inspect {
namespace {

// The register that `step` adds to `target`, if that is what it does.
std::optional<Register> added_to(const Instruction& instruction, Register target) {
  if (instruction.steps.size() != 1) return std::nullopt;
  const Step& step = instruction.steps.front();
  const bool adds = step.kind == Step::kAdd && step.to == target && step.from == target;
  return adds && step.other < kScratch ? std::optional(step.other) : std::nullopt;
}

// Only frames that are about to be replaced allow both pointers to be moved by one amount.
bool shifts_frames(const Listing& listing, std::size_t pivot) {
  const auto amount = added_to(listing[pivot], listing.convention().sp);
  const auto shifts_fp = [&](std::size_t index) {
    return index < listing.size() && added_to(listing[index], listing.convention().fp) == amount;
  };
  return amount && (shifts_fp(pivot + 1) || shifts_fp(pivot - 1));
}

class ShapeJudge {
 public:
  ShapeJudge(const Listing& listing, const StraightRun& run)
      : listing_(listing),
        run_(run),
        rules_(listing.convention()),
        before_(rules_),
        after_(rules_) {
    listing.run(before_, run.first, run.pivot);
    after_ = before_;
    listing.run(after_, run.pivot, run.last + 1);
    old_sp_ = before_[rules_.sp];
    new_sp_ = after_[rules_.sp];
    record_ = after_.source_of(new_sp_);
  }

  std::optional<SwitchShape> judge(bool is_named) {
    if (new_sp_.symbol == old_sp_.symbol || new_sp_.symbol == rules_.sp) return std::nullopt;
    std::optional<SwitchShape> shape = as_swap(is_named);
    if (!shape) shape = as_longjmp();
    if (!shape && (is_named ? ends_in_jump() || starts_a_stack() : starts_a_stack())) {
      shape = {.kind = starts_a_stack() ? SwitchKind::kLaunch : SwitchKind::kLongjmp};
    }
    if (!shape && is_named && calls_and_stays()) shape = {.kind = SwitchKind::kLaunch};
    return shape;
  }

 private:
  // The leaving stack pointer, as it is kept.
  struct Saved {
    Value sp;
    std::optional<Value> address;
  };

  [[nodiscard]] const Instruction& last() const { return listing_[run_.last]; }
  [[nodiscard]] bool ends_in_jump() const { return last().goes_to_register(); }
  [[nodiscard]] bool is_most(std::ptrdiff_t count) const {
    return count + 1 >= std::ssize(rules_.callee_saved);
  }

  // What `value` would be if the task that is leaving were the one to be resumed.
  std::optional<Value> on_return(Value value, const Saved& saved) {
    const auto source = after_.source_of(value);
    if (source && source->symbol == new_sp_.symbol) {
      return after_.load(saved.sp.plus(source->offset)).plus(value.offset);
    }
    if (source && record_ && saved.address && source->symbol == record_->symbol) {
      return after_.load(saved.address->plus(source->offset - record_->offset)).plus(value.offset);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool was_in(Register which, Value value) const {
    return value == Value{which} || value == before_[which];
  }

  std::optional<SwitchShape> as_swap_of(const Saved& saved) {
    const auto restored = std::ranges::count_if(rules_.callee_saved, [&](Register which) {
      const auto value = on_return(after_[which], saved);
      return value && was_in(which, *value);
    });
    const auto is_return = [&](std::optional<Value> pc) {
      return run_.begins_at_entry && pc == after_.return_address();
    };
    const auto pc = ends_in_jump() ? on_return(after_.destination(), saved) : std::nullopt;
    if (is_return(pc)) return SwitchShape{.resumes_at_return = true};
    if (pc && pc->symbol == kModuleBase) return SwitchShape{};
    if (!is_most(restored)) return std::nullopt;
    const Value link = rules_.link != kUnknown ? after_[rules_.link] : after_.load(new_sp_);
    const bool on_top = ends_in_jump() && is_return(on_return(link, saved));
    return SwitchShape{.resumes_at_return = on_top, .calls_on_top = on_top};
  }

  // It saves a whole context, and enters the other stack with a jump that does not come back.
  [[nodiscard]] bool saves_and_starts() const {
    const auto stored = std::ranges::count_if(rules_.callee_saved, [&](Register which) {
      return std::ranges::count(after_.stores(), Value{which}, &Evaluator::Store::value) != 0;
    });
    return run_.begins_at_entry && is_most(stored) && last().flow == Flow::kJump &&
           last().target == 0 && is_from_argument(new_sp_);
  }

  std::optional<SwitchShape> as_swap(bool is_named) {
    std::optional<SwitchShape> weak;
    for (const Evaluator::Store& store : std::vector(after_.stores())) {
      if (store.value.symbol != old_sp_.symbol || store.address.symbol == old_sp_.symbol) continue;
      std::optional<SwitchShape> shape = as_swap_of({store.value, store.address});
      // A frame pointer is saved in the same record, and may be as close to the stack pointer.
      if (shape && store.value != before_[rules_.fp]) return shape->saved_by = store.by, shape;
      if (!shape && (is_named || saves_and_starts())) shape.emplace();
      if (shape) (weak = shape)->saved_by = store.by;
    }
    for (Register which = 0; which < kScratch; ++which) {
      if (after_[which].symbol != old_sp_.symbol || !ends_in_jump()) continue;
      if (auto shape = as_swap_of({after_[which]})) return shape->handed_in = which, shape;
    }
    const auto helped = as_swap_with_helper();
    return helped ? helped : weak;
  }

  // It leaves the saving of its stack pointer to a function that it calls on the arriving stack.
  std::optional<SwitchShape> as_swap_with_helper() {
    std::size_t call = run_.pivot;
    while (call < run_.last && listing_[call].flow == Flow::kNext) ++call;
    if (listing_[call].flow != Flow::kCall) return std::nullopt;
    Evaluator at_call = before_;
    listing_.run(at_call, run_.pivot, call);
    for (const Register which : rules_.arguments) {
      if (at_call[which].symbol != old_sp_.symbol) continue;
      std::optional<SwitchShape> shape = as_swap_of({at_call[which]});
      if (!shape || !shape->resumes_at_return) continue;
      shape->handed_in = which;
      shape->popped_after_call = new_sp_.offset - at_call[rules_.sp].offset;
      return shape;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_from_argument(Value value) const {
    const ValuePath path = after_.path_to(value);
    return run_.begins_at_entry && std::ranges::count(rules_.arguments, path.base) != 0;
  }

  // The offsets from `base` at which the callee-saved registers and the pc were loaded.
  [[nodiscard]] RecordLayout loaded_from(std::size_t base, std::span<const Register> which) const {
    RecordLayout layout;
    for (const Register one : which) {
      const auto source = after_.source_of(one == kScratch ? after_.destination() : after_[one]);
      if (source && source->symbol == base) layout[one] = source->offset;
    }
    return layout;
  }

  [[nodiscard]] std::optional<SwitchShape> as_longjmp() const {
    if (!ends_in_jump()) return std::nullopt;
    const auto is_context = [&](std::size_t base) {
      return is_most(std::ssize(loaded_from(base, rules_.callee_saved))) &&
             !loaded_from(base, std::array{kScratch}).empty() &&
             loaded_from(base, rules_.exception_data).size() < rules_.exception_data.size();
    };
    if (record_ && is_context(record_->symbol)) {
      SwitchShape shape{.kind = SwitchKind::kLongjmp,
                        .layout = loaded_from(record_->symbol, rules_.callee_saved)};
      shape.layout[rules_.sp] = record_->offset;
      return shape;
    }
    // From the stack itself, which is also how a function that has aligned its frame returns.
    const bool is_whole_routine = is_from_argument(new_sp_) && old_sp_ == Value{rules_.sp};
    if (!is_whole_routine || !is_context(new_sp_.symbol)) return std::nullopt;
    return SwitchShape{.kind = SwitchKind::kLongjmp};
  }

  // It calls a function on the new stack, and never takes its old stack pointer back.
  [[nodiscard]] bool calls_and_stays() const {
    std::size_t call = run_.pivot;
    while (call < run_.last && listing_[call].flow == Flow::kNext) ++call;
    Evaluator at_call = before_;
    listing_.run(at_call, run_.pivot, call);
    return listing_[call].flow == Flow::kCall && at_call[rules_.sp].symbol == new_sp_.symbol;
  }

  // A frame pointer of zero ends a chain of frames.
  [[nodiscard]] bool starts_a_stack() const {
    const bool never_returns = last().flow == Flow::kTrap && run_.last > run_.pivot &&
                               listing_[run_.last - 1].flow == Flow::kCall &&
                               listing_[run_.last - 1].target == 0;
    const bool jumps = last().flow == Flow::kJump && last().target == 0;
    return (jumps || never_returns) && after_[rules_.fp] == Value{kZero} && new_sp_.symbol != kZero;
  }

  const Listing& listing_;
  const StraightRun& run_;
  const CallingConvention& rules_;
  Evaluator before_;  // Up to the pivot,
  Evaluator after_;   // and to the end.
  Value old_sp_;
  Value new_sp_;
  std::optional<Value> record_;  // The address that the new stack pointer was loaded from.
};

}  // namespace

bool may_switch(const Instruction& instruction, const CallingConvention& convention) {
  return std::ranges::any_of(instruction.steps, [&](const Step& step) {
    if (!step.writes(convention.sp)) return false;
    if (step.kind == Step::kLoad || step.kind == Step::kAdd) return true;
    return step.from != convention.sp && step.from != convention.fp && step.from != kUnknown;
  });
}

std::optional<SwitchShape> shape_of(const Listing& listing, const StraightRun& run, bool is_named) {
  if (shifts_frames(listing, run.pivot)) return SwitchShape{.kind = SwitchKind::kCopy};
  return ShapeJudge(listing, run).judge(is_named);
}

bool is_setjmp_for(const Listing& listing, const StraightRun& run, const RecordLayout& layout) {
  const CallingConvention& rules = listing.convention();
  if (!run.begins_at_entry || !listing[run.last].goes_to_register()) return false;
  Evaluator evaluator(rules);
  listing.run(evaluator, run.first, run.last + 1);
  return evaluator.destination() == evaluator.return_address() &&
         std::ranges::all_of(layout, [&](const auto& place) {
           return evaluator.load({rules.arguments.front(), place.second}).symbol == place.first;
         });
}

}  // namespace fiberscope::inspect
