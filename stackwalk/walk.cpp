#include "stackwalk/walk.hpp"

#include <algorithm>
#include <utility>

#include "stackwalk/cfi_expression.hpp"
#include "stackwalk/implied_row.hpp"

namespace fiberscope {
namespace {

using processor::kAux;
using processor::kFp;
using processor::kHasLinkRegister;
using processor::kPc;
using processor::kReturn;
using processor::kSp;

constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);

class Walker {
 public:
  Walker(const CodeMap& code, const Registers& start, const StackBounds& bounds,
         const StackMemory& memory, std::span<Frame> frames) noexcept
      : code_(code), bounds_(bounds), memory_(memory), frames_(frames), registers_(start) {
    strip_signature();
  }

  Walk run() noexcept {
    if (!enter_stack()) return {0, WalkEnd::kOutOfBounds, false, false};
    std::optional<WalkEnd> end;
    if (bounds_.estimated) end = look_for_root();
    while (!end) {
      if (!registers_.interrupted) take_plain_steps();
      end = take_any_step();
    }
    result_.end = *end;
    if (guess_) settle_guess();
    return result_;
  }

 private:
  // Exists once the walk has followed a frame pointer for want of unwind information.
  struct Guess {
    std::size_t sure_depth;  // How many frames were found before that.
    WalkEnd reason;          // How the walk ends if the guess leads nowhere.
  };

  // A frame that was reached by a return address.
  struct Arrival {
    std::uintptr_t pc = 0;
    std::uintptr_t sp = 0;
    std::size_t depth = 0;
  };

  // Walks a stack whose end is not known. Above its root lies whatever the maker of the stack left
  // there, which may pass for a frame or two. So when the walk can go no further, or must begin to
  // guess, it checks the last three return addresses, and ends at the first that follows no call.
  [[gnu::noinline]] WalkEnd look_for_root() noexcept {
    std::array<Arrival, 3> recent{};
    for (bool guessed = false;;) {
      const Arrival here{registers_.values[kPc], registers_.sp(), result_.depth};
      if (here.depth > 0 && !registers_.interrupted) {
        if (result_.on_stack && here.sp > bounds_.entry_sp) return end_at(here, RootFound::kEntry);
        recent = {recent[1], recent[2], here};
      } else {
        recent = {};  // An interrupted address need not follow a call.
      }
      const bool was_guessing = guess_.has_value();
      const bool is_null = here.pc == 0 && here.depth > 0 && !guessed;
      guessed_last_ = false;
      const auto end = is_null ? WalkEnd::kRoot : take_any_step();
      guessed = guessed_last_;
      if (end == WalkEnd::kDepthLimit) return *end;
      if (!end && guess_.has_value() == was_guessing) continue;
      if (was_guessing && end != WalkEnd::kRoot) return *end;

      for (const Arrival& arrival : recent) {
        if (arrival.depth == 0 || code_.follows_call(arrival.pc)) continue;
        if (!was_guessing) guess_.reset();
        const bool planted = arrival.pc == 0 || code_.module_at(arrival.pc) != nullptr;
        return end_at(arrival, planted ? RootFound::kPlanted : RootFound::kLikely);
      }
      result_.root_sp = here.sp;
      result_.root = root_at_last_frame(guess_ && !was_guessing ? guess_->reason : *end, here);
      if (result_.root == RootFound::kEntry) {
        if (!was_guessing) guess_.reset();
        return WalkEnd::kRoot;
      }
      if (end) return *end;
    }
  }

  [[nodiscard]] RootFound root_at_last_frame(WalkEnd end, const Arrival& last) const noexcept {
    // The most that a few lines of assembly push before they call a fiber's function.
    constexpr std::uintptr_t kStubFrame = 128;
    if (result_.on_stack && (passed_top_ || last.sp + kStubFrame > bounds_.entry_sp)) {
      return RootFound::kEntry;
    }
    if (end == WalkEnd::kRoot) return RootFound::kDeclared;
    return end == WalkEnd::kNoUnwindInfo && last.depth > 0 ? RootFound::kLikely : RootFound::kNo;
  }

  WalkEnd end_at(const Arrival& beyond, RootFound root) noexcept {
    result_.depth = beyond.depth;
    result_.root = root;
    result_.root_sp = beyond.sp;
    result_.returns_to = beyond.pc;
    return WalkEnd::kRoot;
  }

  // A new fiber may inherit a frame pointer that leads to its creator's stack. Estimated bounds may
  // cover that stack too, so only the length of the step gives it away.
  [[nodiscard]] bool is_too_far(std::uintptr_t caller_sp, std::uintptr_t most) const noexcept {
    return bounds_.estimated && caller_sp - registers_.sp() > most;
  }

  // Confines reads to the stack that the stack pointer is on. False if it is on neither.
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

  // The hot loop. It takes frames whose rule is cached and plain, and whose words can be read with
  // no more copying, and leaves the first other frame to take_any_step(). It keeps its state in
  // local variables, and is not inlined, so that the compiler can hold them all in registers.
  [[gnu::noinline]] void take_plain_steps() noexcept {
    std::uintptr_t pc = registers_.values[kPc];
    std::uintptr_t sp = registers_.values[kSp];
    std::uintptr_t fp = registers_.values[kFp];
    std::uintptr_t aux = registers_.values[kAux];
    const StackMemory::Window window = memory_.window();
    const std::uintptr_t code_mask = processor::code_address_mask();
    const RuleCache& cache = code_.cache();
    Frame* const first = frames_.data() + result_.depth;
    Frame* const last = frames_.data() + frames_.size();
    Frame* next = first;
    for (; next != last; ++next) {
      const auto found = cache.find(pc - 1);
      if (!found || !found->plain()) [[unlikely]] {
        break;
      }
      const FrameShape shape = found->shape();
      std::uintptr_t cfa = sp + shape.cfa_offset;
      if (found->kind() == Rule::Kind::kFromFp) [[unlikely]] {
        cfa = fp + shape.cfa_offset;
      }
      // The return address needs no check of its own. On x86-64 it is the word below the CFA, and
      // on AArch64 it is saved as the auxiliary register.
      const std::uintptr_t deepest = std::max(shape.fp_distance, shape.aux_distance);
      if (cfa <= sp || !window.holds(cfa - kWord) || cfa - window.low < deepest ||
          shape.return_distance == 0) [[unlikely]] {
        break;
      }
      *next = Frame::absolute(pc - 1);
      pc = window.at(cfa - shape.return_distance) & code_mask;
      if (shape.fp_distance != 0) fp = window.at(cfa - shape.fp_distance);
      if (shape.aux_distance != 0) aux = window.at(cfa - shape.aux_distance);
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
    bool in_module = rule.has_value();
    Frame frame = Frame::absolute(address);
    // The search for the module is slow, and a permanent module's frame does not need it.
    if (rule && rule->unloadable()) {
      const Module* module = code_.module_at(address);
      in_module = module != nullptr && is_loaded(*module);
      if (in_module) frame = Frame::within(*module, address);
    }
    const std::uintptr_t sp = registers_.sp();
    const bool planted = result_.on_stack && sp > bounds_.entry_sp && result_.depth > 0;
    const auto end = rule && in_module ? step(*rule) : step_without_row(nullptr);
    if (planted && end && end != WalkEnd::kRoot) {
      return in_module ? WalkEnd::kRoot : leave_planted_frame();
    }
    result_.met_unknown_code |= end == WalkEnd::kUnknownCode;
    if (result_.depth == frames_.size()) return WalkEnd::kDepthLimit;
    frames_[result_.depth++] = frame;
    previous_sp_ = sp;
    if (end == WalkEnd::kUnknownCode || end == WalkEnd::kNoUnwindInfo) return guess(*end);
    if (kHasLinkRegister && end == WalkEnd::kMissingRegister && is_bare_leaf(*rule)) {
      // The kernel tells only the pc and sp of a sleeping thread. If GCC compiled the caller, its
      // frame record is at sp, and leads on to the caller's caller.
      registers_.values[kFp] = sp;
      return guess(*end);
    }
    if (end == WalkEnd::kMissingRegister) result_.last_frame = {address, sp};
    if (end == WalkEnd::kOutOfBounds && result_.on_stack && sp >= bounds_.entry_sp) {
      return WalkEnd::kRoot;
    }
    return end;
  }

  // Ends a walk that has gone above a fiber's entry function and met something that is not code.
  // If the last frame also lies above that function, it was never called: its address was planted
  // as a return address, and so it is taken off again.
  WalkEnd leave_planted_frame() noexcept {
    if (previous_sp_ > bounds_.entry_sp && result_.depth > 1) --result_.depth;
    return WalkEnd::kRoot;
  }

  std::optional<WalkEnd> step(Rule rule) noexcept {
    switch (rule.kind()) {
      case Rule::Kind::kRoot: return WalkEnd::kRoot;
      case Rule::Kind::kGeneral: {
        const Module* module = code_.module_at(registers_.lookup_address());
        return rule.lacks_row() || module == nullptr ? step_without_row(module)
                                                     : step_by_row(*module);
      }
      case Rule::Kind::kFromSp: return step_by_shape(rule.shape(), registers_.sp());
      case Rule::Kind::kFromFp: return step_by_shape(rule.shape(), registers_.values[kFp]);
    }
    return WalkEnd::kNoUnwindInfo;
  }

  std::optional<WalkEnd> step_by_shape(const FrameShape& shape, std::uintptr_t base) noexcept {
    if (base == 0) return WalkEnd::kMissingRegister;
    const std::uintptr_t cfa = base + shape.cfa_offset;
    if (shape.return_distance == 0) return step_from_leaf(cfa);
    // More than most fibers have for their whole stack.
    constexpr std::uintptr_t kLargestFrame = std::uintptr_t{1} << 20;
    if (base != registers_.sp() && is_too_far(cfa, kLargestFrame)) return WalkEnd::kOutOfBounds;
    passed_top_ = cfa > high_ && !guess_;
    std::uintptr_t pc = 0;
    if (cfa <= registers_.sp() || cfa > high_ || !memory_.read(cfa - shape.return_distance, pc)) {
      return WalkEnd::kOutOfBounds;
    }
    // A slot below the readable stack was popped already, and the register holds its value.
    std::uintptr_t fp = registers_.values[kFp];
    std::uintptr_t aux = registers_.values[kAux];
    if (shape.fp_distance != 0) memory_.read(cfa - shape.fp_distance, fp);
    if (shape.aux_distance != 0) memory_.read(cfa - shape.aux_distance, aux);
    set_caller(pc, cfa, fp, aux);
    return std::nullopt;
  }

  // The return address is in the link register, which any call overwrites.
  std::optional<WalkEnd> step_from_leaf(std::uintptr_t cfa) noexcept {
    if (!registers_.interrupted || cfa < registers_.sp() || cfa > high_) {
      return WalkEnd::kOutOfBounds;
    }
    const std::uintptr_t link = registers_.values[kReturn];
    if (link == 0) return WalkEnd::kMissingRegister;
    // A function with no frame leaves the other registers as they are, and its caller may have put
    // a return address in one.
    const bool keeps_others = cfa == registers_.sp();
    more_registers_known_ = !keeps_others;
    set_caller(link, cfa, registers_.values[kFp], link);
    more_registers_known_ = keeps_others;
    registers_.interrupted = false;
    return std::nullopt;
  }

  // These two are not inlined: rows are large, and the common path should not pay for their stack.
  [[gnu::noinline]] std::optional<WalkEnd> step_by_row(const Module& module) noexcept {
    const auto row = module.row_at(registers_.lookup_address());
    if (!row) return WalkEnd::kNoUnwindInfo;
    return row->signal_frame ? step_by_implied_row(&module, &*row) : follow(*row);
  }

  [[gnu::noinline]] std::optional<WalkEnd> step_by_implied_row(const Module* module,
                                                               const CfiRow* otherwise) noexcept {
    if constexpr (processor::kImpliesRows) {
      const std::uintptr_t room = high_ - std::min(high_, registers_.sp());
      if (const auto row = implied_row(registers_, module, room, code_.memory()))
        return follow(*row);
    }
    return otherwise != nullptr ? follow(*otherwise) : end_without_row(module);
  }

  std::optional<WalkEnd> step_without_row(const Module* module) noexcept {
    return processor::kImpliesRows ? step_by_implied_row(module, nullptr) : end_without_row(module);
  }

  static WalkEnd end_without_row(const Module* module) noexcept {
    return module != nullptr ? WalkEnd::kNoUnwindInfo : WalkEnd::kUnknownCode;
  }

  std::optional<WalkEnd> follow(const CfiRow& row) noexcept {
    const auto caller = apply_row(row, registers_, memory_);
    if (!caller) return WalkEnd::kOutOfBounds;
    const std::uintptr_t sp = registers_.sp();
    const bool leaves_alternate =
        row.signal_frame && !result_.on_stack && !bounds_.alternate.contains(caller->sp());
    // A function that keeps its return address in a register, as vfork does, may need no frame.
    const bool needs_no_frame = registers_.interrupted || row.return_register != kReturn;
    const bool rises = caller->sp() > sp || (caller->sp() == sp && needs_no_frame);
    if (!leaves_alternate && (!rises || caller->sp() > high_)) return WalkEnd::kOutOfBounds;
    registers_ = *caller;
    strip_signature();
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
    // Stricter than kLargestFrame, because nothing says that this register is a frame pointer.
    constexpr std::uintptr_t kLargestGuessedFrame = std::uintptr_t{16} << 10;
    const std::uintptr_t record = registers_.values[kFp];
    if (is_too_far(record, kLargestGuessedFrame)) return reason;
    guessed_last_ = true;
    std::uintptr_t fp = 0;
    std::uintptr_t pc = 0;
    if (record < registers_.sp() || record % kWord != 0 || !memory_.read(record, fp) ||
        !memory_.read(record + kWord, pc)) {
      return reason;
    }
    // Above the entry function any dead end counts as the root, which would confirm a wrong guess.
    if (result_.on_stack && record + 2 * kWord > bounds_.entry_sp) return reason;
    set_caller(pc, record + 2 * kWord, fp, 0);
    if constexpr (kHasLinkRegister) find_sp_from_fp();
    return std::nullopt;
  }

  // A frame record is the saved frame pointer and return address. On AArch64 it may lie anywhere in
  // its frame, so a guess does not yield the caller's stack pointer. This works that out from where
  // the caller's rule puts the caller's own record.
  void find_sp_from_fp() noexcept {
    const auto rule = code_.rule_at(registers_.lookup_address());
    if (!rule || rule->kind() != Rule::Kind::kFromSp || rule->shape().fp_distance == 0) return;
    const FrameShape shape = rule->shape();
    const std::uintptr_t sp = registers_.values[kFp] + shape.fp_distance - shape.cfa_offset;
    if (sp > registers_.sp() && sp < high_) registers_.values[kSp] = sp;
  }

  // A function that has no frame, and keeps its return address in the link register.
  static bool is_bare_leaf(Rule rule) noexcept {
    return rule.kind() == Rule::Kind::kFromSp && rule.shape() == FrameShape{};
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

  // Checking an unloadable module costs a system call, so the last few are remembered.
  bool is_loaded(const Module& module) noexcept {
    if (!module.unloadable || std::ranges::find(verified_, &module) != verified_.end()) return true;
    if (!module.still_loaded(code_.memory())) return false;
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
    strip_signature();
  }

  void strip_signature() noexcept { registers_.values[kPc] &= processor::code_address_mask(); }

  const CodeMap& code_;
  const StackBounds& bounds_;
  StackMemory memory_;
  std::span<Frame> frames_;
  Registers registers_;
  // Whether `registers_` holds more than the four that a Rule restores. A step must clear those.
  bool more_registers_known_ = registers_.interrupted;
  Walk result_;
  std::uintptr_t high_ = 0;         // The top of the stack that the walk is on.
  std::uintptr_t previous_sp_ = 0;  // Of the last frame that was written.
  std::optional<Guess> guess_;
  bool guessed_last_ = false;                // Whether the last step was a guess.
  bool passed_top_ = false;                  // The last frame begins above the bounds.
  std::array<const Module*, 4> verified_{};  // Few stacks pass through more plugins.
  std::size_t verified_count_ = 0;
};

}  // namespace

Walk walk(const CodeMap& code, const Registers& start, const StackBounds& bounds,
          const StackMemory& memory, std::span<Frame> frames) noexcept {
  return Walker(code, start, bounds, memory, frames).run();
}

Frame entry_frame(const CodeMap& code, std::uintptr_t function) noexcept {
  const Module* module = code.module_at(function);
  return module != nullptr && module->unloadable && module->still_loaded(code.memory())
             ? Frame::within(*module, function)
             : Frame::absolute(function);
}

}  // namespace fiberscope
