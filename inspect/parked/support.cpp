#include "support.hpp"

namespace fiberscope::inspect {
namespace {

// The memory that frames are in, or were in a moment ago.
class StackSpans {
 public:
  StackSpans(const ContextScan& scan, const Moment& moment) {
    for (const Context& context : scan.contexts) add(context.sp, context.root_sp);
    for (std::size_t index = 0; index < moment.threads.size(); ++index) {
      const auto& registers = moment.threads[index].registers;
      if (registers) add(registers->sp, moment.walks[index].root_sp);
    }
    std::ranges::sort(spans_, {}, &AddressRange::low);
    for (std::size_t index = 1; index < spans_.size(); ++index) {
      spans_[index].high = std::max(spans_[index].high, spans_[index - 1].high);
    }
  }

  [[nodiscard]] bool contains(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(spans_, address, {}, &AddressRange::low);
    return after != spans_.begin() && address < std::prev(after)->high;
  }

 private:
  void add(std::uint64_t sp, std::uint64_t root_sp) {
    // No stack is so full that another task's record could lie this close below its top frame.
    constexpr std::uint64_t kDeadFrames = 1024;
    spans_.push_back({sp - std::min(sp, kDeadFrames), std::max(sp, root_sp)});
  }

  std::vector<AddressRange> spans_;
};

}  // namespace

std::vector<Support> weigh_support(const ContextScan& scan, const StackSet& stacks,
                                   CodeKnowledge& code, const Moment& moment) {
  enum Pointed : std::uint8_t { kNot, kFromStack, kFromElsewhere };
  const StackSpans spans(scan, moment);
  std::vector<Pointed> pointed(scan.contexts.size(), kNot);
  for (const ContextScan::Pointer& pointer : scan.pointers) {
    Pointed& best = pointed[pointer.context];
    if (best != kFromElsewhere)
      best = spans.contains(pointer.address) ? kFromStack : kFromElsewhere;
  }

  std::vector<Support> support;
  support.reserve(pointed.size());
  for (const Context& context : scan.contexts) {
    const Pointed from = pointed[support.size()];
    const bool has_record = context.record != 0;
    const bool is_setjmp = code.routines.all()[context.routine].kind == SwitchKind::kSetjmp;
    // A runtime that lives in a function's frame has its tasks' records there. An error handler's
    // record is in the frame that it would return to.
    // The outermost frame's end is known only if a word was planted there.
    const Stack& stack = stacks[context.stack];
    const std::uint64_t end = stack.root == Root::kPlanted
                                  ? context.root_sp
                                  : std::max(context.root_sp, context.sp + 4096);
    const bool is_own_local = has_record && context.record >= context.sp && context.record < end;
    const bool is_apart = has_record ? !is_own_local : from == kFromElsewhere;
    if (is_setjmp && !is_apart) {
      const bool is_switch = from == kFromElsewhere &&
                             code.routines.jumps_away(code.calls.function_of(stack.frames.front()));
      support.push_back(is_switch ? Support::kOnStack : Support::kNone);
    } else if (is_setjmp || context.is_guess) {
      support.push_back(is_apart ? Support::kSetjmp : Support::kNone);
    } else if (is_apart) {
      support.push_back(Support::kHeld);
    } else {
      support.push_back(has_record || from == kFromStack ? Support::kOnStack : Support::kUnheld);
    }
  }
  return support;
}

}  // namespace fiberscope::inspect
