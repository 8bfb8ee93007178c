// What lies before and after the call that one frame of a parked stack is in.
#pragma once

#include "program_code.hpp"

namespace fiberscope::inspect {

// The paths through one function that begin at one place in it.
struct Paths {
  std::set<std::uint64_t> instructions;
  std::set<std::uint64_t> calls;          // Those that return, by address.
  std::set<std::uint64_t> library_calls;  // Those of `calls` that go to the C or C++ runtime.
  std::set<std::uint64_t> stores;         // To memory outside the function's own frame.
  bool keeps_a_value = false;             // It writes a register that outlives a call.
  bool may_switch = false;
  bool returns = false;
  bool has_indirect_call = false;
  bool has_computed_jump = false;  // Where it goes is not followed.
  bool aborts = false;
  bool exits = false;
  bool throws = false;
  // It runs off the function's end, or into padding, as code that is marked unreachable does.
  bool runs_out = false;
};

struct CallSite {
  Location function;
  std::uint64_t call = 0;  // Or the switch, if that is inlined. Zero if the frame was planted.
  bool is_direct = false;
  bool is_planted_return = false;  // It follows no call, and is a return instruction.
  Paths after;
  // Whether it can return with no indirect call.
  bool returns_directly = false;
  // Whether an indirect call is on every path to the site from the function's start.
  bool follows_indirect_call = false;
  // Whether the function may have called any of the program's code before.
  bool follows_work = false;
  // Whether it may have written to memory outside its frame before.
  bool follows_store = false;

  [[nodiscard]] bool is_in_loop() const {
    return after.instructions.contains(call) || after.has_computed_jump;
  }
};

// `frame` is the last byte before a return address. Its module must be readable.
CallSite study_call_site(ProgramCode& program, Location frame);

// Whether the function ends in a tail call of `callee`, and only after an indirect call.
bool tail_calls_after_indirect_call(ProgramCode& program, Location function, Callee callee);

}  // namespace fiberscope::inspect
