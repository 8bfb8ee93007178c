#include "stackwalk/walk.hpp"

#include <algorithm>
#include <utility>

#include "stackwalk/cfi_expression.hpp"

namespace fiberscope {
namespace {

using processor::kAux;
using processor::kFp;
using processor::kPc;
using processor::kSp;

constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);

class Walker {
 public:
  Walker(const CodeMap& code, const Registers& start, const StackBounds& bounds, StackMemory memory,
         std::span<Frame> frames) noexcept
      : code_(code), bounds_(bounds), memory_(memory), frames_(frames), registers_(start) {}

  Walk run() noexcept {
    if (!enter_stack()) return {0, WalkEnd::kOutOfBounds, false, false};
    std::optional<WalkEnd> end;
    while (!end) {
      if (!registers_.interrupted) take_plain_steps();
      end = take_any_step();
    }
    result_.end = *end;
    if (guess_) settle_guess();
    return result_;
  }

 private:
  struct Guess {
    std::size_t sure_depth;
    WalkEnd reason;
  };

  bool enter_stack() noexcept {
    const std::uintptr_t sp = registers_.sp();
    const bool alternate = bounds_.alternate.contains(sp);
    const AddressRange range = alternate ? bounds_.alternate : bounds_.range;
    if (sp < range.low || sp > range.high) return false;
    result_.on_stack = !alternate;
    high_ = range.high;
    const std::uintptr_t red_zone = registers_.interrupted ? processor::kRedZone : 0;
    memory_.restrict_to({sp - std::min(red_zone, sp - range.low), range.high});
    return true;
  }

  // The hot loop: known, plain frames inside the window, with the state in machine registers. It
  // stops short of anything else, and leaves that frame to take_any_step().
  [[gnu::noinline]] void take_plain_steps() noexcept {
    std::uintptr_t pc = registers_.values[kPc];
    std::uintptr_t sp = registers_.values[kSp];
    std::uintptr_t fp = registers_.values[kFp];
    std::uintptr_t aux = registers_.values[kAux];
    const StackMemory::Window window = memory_.window();
    const RuleCache& cache = code_.cache();
    Frame* const first = frames_.data() + result_.depth;
    Frame* const last = frames_.data() + frames_.size();
    Frame* next = first;
    for (; next != last; ++next) {
      const auto found = cache.find(pc - 1);
      if (!found || !found->plain()) [[unlikely]] {
        break;
      }
      const Rule rule = *found;
      std::uintptr_t cfa = sp + rule.cfa_offset();
      if (rule.kind() == Rule::Kind::kFromFp) [[unlikely]] {
        cfa = fp + rule.cfa_offset();
      }
      const std::uintptr_t deepest = std::max(rule.fp_distance(), rule.aux_distance());
      if (cfa <= sp || !window.holds(cfa - kWord) || cfa - window.low < deepest) [[unlikely]] {
        break;
      }
      *next = Frame::absolute(pc - 1);
      pc = window.at(cfa - kWord);
      if (rule.fp_distance() != 0) fp = window.at(cfa - rule.fp_distance());
      if (rule.aux_distance() != 0) aux = window.at(cfa - rule.aux_distance());
      previous_sp_ = std::exchange(sp, cfa);
    }
    if (next == first) return;
    result_.depth += static_cast<std::size_t>(next - first);
    set_caller(pc, sp, fp, aux);
  }

  // Returns why the walk ends, if it does.
  std::optional<WalkEnd> take_any_step() noexcept {
    if (registers_.values[kPc] == 0 && result_.depth > 0) {
      return registers_.sp() > bounds_.entry_sp ? leave_planted_frame() : WalkEnd::kUnknownCode;
    }
    const std::uintptr_t address = registers_.lookup_address();
    const auto rule = code_.rule_at(address);
    const Module* module = rule ? code_.module_at(address) : nullptr;
    if (module != nullptr && !is_loaded(*module)) module = nullptr;
    const Frame frame = module != nullptr && module->unloadable ? Frame::within(*module, address)
                                                                : Frame::absolute(address);
    const std::uintptr_t sp = registers_.sp();
    const bool planted = result_.on_stack && sp > bounds_.entry_sp && result_.depth > 0;
    const auto end = module != nullptr ? step(*rule, *module) : WalkEnd::kUnknownCode;
    if (planted && end && end != WalkEnd::kRoot) {
      return module == nullptr ? leave_planted_frame() : WalkEnd::kRoot;
    }
    result_.met_unknown_code |= module == nullptr;
    if (result_.depth == frames_.size()) return WalkEnd::kDepthLimit;
    frames_[result_.depth++] = frame;
    previous_sp_ = sp;
    if (end == WalkEnd::kUnknownCode || end == WalkEnd::kNoUnwindInfo) return guess(*end);
    if (end == WalkEnd::kOutOfBounds && result_.on_stack && sp >= bounds_.entry_sp) {
      return WalkEnd::kRoot;
    }
    return end;
  }

  // The last step led to something that is not code. If that step also began above the entry
  // function, it was taken with the rule of whatever precedes a planted return address.
  WalkEnd leave_planted_frame() noexcept {
    if (previous_sp_ > bounds_.entry_sp && result_.depth > 1) --result_.depth;
    return WalkEnd::kRoot;
  }

  std::optional<WalkEnd> step(Rule rule, const Module& module) noexcept {
    switch (rule.kind()) {
      case Rule::Kind::kRoot: return WalkEnd::kRoot;
      case Rule::Kind::kGeneral:
        return rule.lacks_row() ? WalkEnd::kNoUnwindInfo : step_by_row(module);
      case Rule::Kind::kFromSp: return step_by_rule(rule, registers_.sp());
      case Rule::Kind::kFromFp: return step_by_rule(rule, registers_.values[kFp]);
    }
    return WalkEnd::kNoUnwindInfo;
  }

  std::optional<WalkEnd> step_by_rule(Rule rule, std::uintptr_t base) noexcept {
    if (base == 0) return WalkEnd::kMissingRegister;
    const std::uintptr_t cfa = base + rule.cfa_offset();
    std::uintptr_t pc = 0;
    if (cfa <= registers_.sp() || !memory_.read(cfa - kWord, pc)) return WalkEnd::kOutOfBounds;
    // A slot below the readable stack was popped already, and the register holds its value.
    std::uintptr_t fp = registers_.values[kFp];
    std::uintptr_t aux = registers_.values[kAux];
    if (rule.fp_distance() != 0) memory_.read(cfa - rule.fp_distance(), fp);
    if (rule.aux_distance() != 0) memory_.read(cfa - rule.aux_distance(), aux);
    set_caller(pc, cfa, fp, aux);
    return std::nullopt;
  }

  // Not inlined: its rows are large, and the common path should not pay for their stack.
  [[gnu::noinline]] std::optional<WalkEnd> step_by_row(const Module& module) noexcept {
    const auto row = find_row(module.tables, registers_.lookup_address());
    if (!row) return WalkEnd::kNoUnwindInfo;
    const auto caller = apply_row(*row, registers_, memory_);
    if (!caller) return WalkEnd::kOutOfBounds;
    const std::uintptr_t sp = registers_.sp();
    const bool leaves_alternate =
        row->signal_frame && !result_.on_stack && !bounds_.alternate.contains(caller->sp());
    // vfork keeps its return address in a register, so a leaf's caller may share its sp.
    const bool rises = caller->sp() > sp || (caller->sp() == sp && registers_.interrupted);
    if (!leaves_alternate && (!rises || caller->sp() > high_)) return WalkEnd::kOutOfBounds;
    registers_ = *caller;
    more_registers_known_ = true;
    if (leaves_alternate && !enter_stack()) return WalkEnd::kOutOfBounds;
    return std::nullopt;
  }

  // Follows the frame pointer across code without unwind information.
  std::optional<WalkEnd> guess(WalkEnd reason) noexcept {
    if (!guess_) {
      // An address in no module is believed only if a thread was interrupted there.
      const bool doubtful = reason == WalkEnd::kUnknownCode && !registers_.interrupted;
      guess_ = Guess{result_.depth - (doubtful ? 1 : 0), reason};
    }
    const std::uintptr_t record = registers_.values[kFp];
    std::uintptr_t fp = 0;
    std::uintptr_t pc = 0;
    if (record < registers_.sp() || record % kWord != 0 || !memory_.read(record, fp) ||
        !memory_.read(record + kWord, pc)) {
      return reason;
    }
    // Anything passes for a root above the entry function, so a guess must land below it.
    if (result_.on_stack && record + 2 * kWord > bounds_.entry_sp) return reason;
    set_caller(pc, record + 2 * kWord, fp, 0);
    return std::nullopt;
  }

  // Guessed frames are kept only if they led all the way to the root.
  void settle_guess() noexcept {
    if (result_.end == WalkEnd::kRoot) {
      result_.end = WalkEnd::kFramePointer;
    } else {
      result_.depth = guess_->sure_depth;
      result_.end = guess_->reason;
    }
  }

  bool is_loaded(const Module& module) noexcept {
    if (!module.unloadable || std::ranges::find(verified_, &module) != verified_.end()) return true;
    if (!module.still_loaded()) return false;
    verified_[verified_count_++ % verified_.size()] = &module;
    return true;
  }

  void set_caller(std::uintptr_t pc, std::uintptr_t sp, std::uintptr_t fp,
                  std::uintptr_t aux) noexcept {
    if (std::exchange(more_registers_known_, false)) registers_ = {};
    registers_.values[kPc] = pc;
    registers_.values[kSp] = sp;
    registers_.values[kFp] = fp;
    registers_.values[kAux] = aux;
  }

  const CodeMap& code_;
  const StackBounds& bounds_;
  StackMemory memory_;
  std::span<Frame> frames_;
  Registers registers_;
  bool more_registers_known_ = registers_.interrupted;  // Than the four that rules restore.
  Walk result_;
  std::uintptr_t high_ = 0;
  std::uintptr_t previous_sp_ = 0;
  std::optional<Guess> guess_;
  std::array<const Module*, 4> verified_{};
  std::size_t verified_count_ = 0;
};

}  // namespace

Walk walk(const CodeMap& code, const Registers& start, const StackBounds& bounds,
          StackMemory memory, std::span<Frame> frames) noexcept {
  return Walker(code, start, bounds, memory, frames).run();
}

Frame entry_frame(const CodeMap& code, std::uintptr_t function) noexcept {
  const Module* module = code.module_at(function);
  return module != nullptr && module->unloadable && module->still_loaded()
             ? Frame::within(*module, function)
             : Frame::absolute(function);
}

}  // namespace fiberscope
