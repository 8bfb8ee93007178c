// How much the rest of memory says for each context. A runtime keeps the stack pointer of a parked
// task in a record of its own, whereas copies of old ones are left in frames.
#pragma once

#include "parked_tasks.hpp"

namespace fiberscope::inspect {

// From the least to the most.
enum class Support : std::uint8_t {
  kNone,
  kUnheld,   // It is a swap's, but nothing points at it.
  kOnStack,  // It is a swap's, and is held only in frames. Or the reverse: a setjmp's record is in
             // a frame, and is pointed at from elsewhere.
  kSetjmp,   // It is held elsewhere than on a stack, but may be an error handler's, or is a guess.
  kHeld,     // It is a swap's, and is held elsewhere than on a stack.
};

// The context that may stand for a stack.
struct Candidate {
  const Context* context = nullptr;
  Support support = Support::kNone;
  bool in_doubt = false;
  bool has_moved = false;
  bool is_of_thread = false;        // The stack is a thread's own.
  const Context* deeper = nullptr;  // For a guess: a deeper context on its stack that is no guess.

  [[nodiscard]] std::uint64_t top() const {
    return context->root_sp != 0 ? context->root_sp : context->sp;
  }
};

// In the order of the contexts.
std::vector<Support> weigh_support(const ContextScan& scan, const StackSet& stacks,
                                   CodeKnowledge& code, const Moment& moment);

}  // namespace fiberscope::inspect
