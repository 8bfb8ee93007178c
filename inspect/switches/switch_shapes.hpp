// Decides whether a run of instructions that sets the stack pointer is a switch, and of which kind.
//
// Ordinary code sets it too: to free an array of variable length, to undo an alignment, to enter an
// exception's handler, or to make one call on another stack. What marks a swap is that it loads a
// context in the very layout in which it saves one.
#pragma once

#include "straight_run.hpp"

namespace fiberscope::inspect {

// Where a record keeps each register, by its number.
using RecordLayout = std::map<Register, std::int64_t>;

struct SwitchShape {
  SwitchKind kind = SwitchKind::kSwap;
  // Of a swap: the instruction that stores the leaving stack pointer, or else the register that
  // hands it to the arriving task.
  std::optional<std::uint64_t> saved_by;
  Register handed_in = kUnknown;
  bool resumes_at_return = false;
  bool calls_on_top = false;  // It jumps to a function that returns into the arriving task.
  std::int64_t popped_after_call = 0;  // Bytes, if it calls a helper on the arriving stack.
  RecordLayout layout;                 // Of a longjmp.
};

// With `is_named`, the user has said that it is a switch, so less evidence is asked for.
std::optional<SwitchShape> shape_of(const Listing& listing, const StraightRun& run, bool is_named);

// Whether the run is a whole function that saves its caller's context in that layout, and returns.
bool is_setjmp_for(const Listing& listing, const StraightRun& run, const RecordLayout& layout);

// Whether the instruction takes the stack pointer from somewhere else than its own frame.
bool may_switch(const Instruction& instruction, const CallingConvention& convention);

}  // namespace fiberscope::inspect
