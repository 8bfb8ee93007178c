// Reads a context: what a switch routine leaves in memory when it parks a task.
#pragma once

#include <bit>

#include "../program/stack_set.hpp"
#include "routines.hpp"

namespace fiberscope::inspect {

struct Context {
  std::uint64_t sp = 0;       // As the routine saved it.
  std::uint64_t root_sp = 0;  // Zero if the walk found no root.
  std::uint64_t record = 0;   // Where the record begins that has its pc. Zero if its stack has.
  StackSet::Index stack = 0;
  std::uint32_t digest = 0;  // To tell later whether the task has run.
  std::uint16_t routine = 0;
  bool is_guess = false;  // See Routines::Resume.

  // What a pointer to it holds.
  [[nodiscard]] std::uint64_t key() const { return record != 0 ? record : sp; }
};

class ContextReader {
 public:
  // Both must outlive it.
  ContextReader(const Modules& modules, const Routines& routines);

  // Until the next call, what lies in this copy is read from there.
  void use(const MemoryCopy& copy) { walker_.use(copy); }
  // Undoes what the C library does to the pointers in a jmp_buf.
  [[nodiscard]] std::uint64_t unmangle(std::uint64_t word) const {
    return std::rotr(word, abi_.jmp_buf.rotation) ^ guard_;
  }

  // The context that has its pc at `address`, with no stack yet.
  [[nodiscard]] Context context_at(std::uint64_t address, Routines::Resume resume) const;
  [[nodiscard]] std::uint64_t saved_pc(const Context& context) const;
  // Sets the context's root and digest. Returns false if it has no frames.
  bool walk(Context& context, Stack& stack);

  // For a context that has been walked. The first is quick, and looks only at the saved registers
  // and the innermost frames.
  [[nodiscard]] bool has_changed(const Context& context) const {
    return digest_of(context) != context.digest;
  }
  bool is_still_parked_on(Context context, const Stack& stack);

 private:
  [[nodiscard]] const ContextLayout& layout_of(const Context& context) const {
    return routines_.all()[context.routine].layout;
  }
  [[nodiscard]] std::uint64_t saved_word(const Context& context, ContextLayout::Place place) const;
  [[nodiscard]] std::uint64_t saved_sp(const Context& context) const;
  [[nodiscard]] std::uint32_t digest_of(const Context& context) const;

  const Abi& abi_;
  const Routines& routines_;
  StackWalker walker_;
  std::uint64_t guard_;
};

}  // namespace fiberscope::inspect
