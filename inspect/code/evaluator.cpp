#include "evaluator.hpp"

#include <algorithm>

namespace fiberscope::inspect {

Evaluator::Evaluator(const CallingConvention& convention)
    : convention_(&convention), sources_(kRegisterCount) {
  for (std::size_t which = 0; which < kRegisterCount; ++which) registers_[which] = {which};
}

Value Evaluator::fresh(std::optional<Value> source) {
  sources_.push_back(source);
  return {sources_.size() - 1};
}

Value Evaluator::load_initial(Value address) {
  // On x86-64 the thread pointer is had by reading the word that it points at.
  if (address == Value{kThreadPointer} && convention_->link == kUnknown) return address;
  const auto [word, is_new] = initial_words_.try_emplace(address);
  if (is_new) word->second = fresh(address);
  return word->second;
}

Value Evaluator::load(Value address) {
  for (auto store = stores_.rbegin(); store != stores_.rend(); ++store) {
    if (store->address == address) return store->value;
  }
  return load_initial(address);
}

Value Evaluator::return_address() {
  return convention_->link != kUnknown ? Value{convention_->link} : load_initial({convention_->sp});
}

Value Evaluator::result_of(const Step& step) {
  const Value from = read(step.from);
  switch (step.kind) {
    case Step::kMove: return from.plus(step.offset);
    case Step::kLoad: return load(from.plus(step.offset));
    case Step::kStore: return from;
    case Step::kAlign:
      // A new stack's top need only be known to within a few bytes.
      return step.to == convention_->sp && from.symbol != convention_->sp ? from : fresh();
    case Step::kAdd: break;
  }
  const Value other = read(step.other);
  if (other.symbol == kZero) return from.plus(other.offset);
  return from.symbol == kZero ? other.plus(from.offset) : fresh();
}

void Evaluator::run(const Instruction& instruction, bool may_be_skipped) {
  for (const Step& step : instruction.steps) {
    const bool is_lost = may_be_skipped && !step.writes(kScratch);
    const Value result = is_lost ? fresh() : result_of(step);
    if (step.kind == Step::kStore) {
      stores_.push_back({read(step.to).plus(step.offset), result, instruction.address});
    } else if (step.to <= kScratch) {
      registers_[step.to] = result;
    }
  }
  if (instruction.flow != Flow::kNext) destination_ = read(instruction.via);
  if (instruction.flow != Flow::kCall) return;
  for (Register which = 0; which < kScratch; ++which) {
    if (which != convention_->sp && std::ranges::count(convention_->callee_saved, which) == 0) {
      registers_[which] = fresh();
    }
  }
}

std::optional<Value> Evaluator::source_of(Value value) const { return sources_.at(value.symbol); }

ValuePath Evaluator::path_to(Value value) const {
  ValuePath path;
  if (const auto source = source_of(value)) {
    path = path_to(*source);
    if (!path.known() || path.loads == ValuePath::kMostLoads) return {};
    ++path.loads;
  } else if (value.symbol == kModuleBase) {
    path.base = ValuePath::kModule;
  } else if (value.symbol == kThreadPointer) {
    path.base = ValuePath::kThreadPointer;
  } else if (value.symbol < kScratch) {
    path.base = static_cast<std::uint8_t>(value.symbol);
  } else {
    return {};
  }
  path.offsets.at(path.loads) = value.offset;
  return path;
}

}  // namespace fiberscope::inspect
