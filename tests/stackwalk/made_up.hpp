// A made-up stack, for walks through functions whose frames are known and that are never run.
#pragma once

#include <gmock/gmock.h>

#include "stackwalk/self/loaded_modules.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/walk.hpp"

// `function LABEL, "DIRECTIVE"...` makes one. The label is an address at which its frame is set up.
asm(R"(
  .macro function label, cfi:vararg
  .cfi_startproc
  .irp directive, \cfi
  \directive
  .endr
  nop
\label: nop
  .cfi_endproc
  .endm
)");

namespace fiberscope::test {

inline std::uintptr_t at(const char& label) { return reinterpret_cast<std::uintptr_t>(&label); }

class MadeUpStack : public testing::Test {
 protected:
  std::uintptr_t word(std::size_t index) {
    return reinterpret_cast<std::uintptr_t>(&stack_[index]);
  }

  WalkEnd walk_from(const char& label, std::uintptr_t fp = 0, std::size_t depth = 32) {
    return walk_from(Registers::at(ReturnAddress{at(label)}, word(0), fp), depth);
  }

  // The frames come back as return addresses.
  WalkEnd walk_from(const Registers& start, std::size_t depth = 32) {
    std::vector<Frame> frames(depth);
    const Walk walked = walk(code_, start, bounds_, memory_, frames);
    seen_.clear();
    for (std::size_t i = 0; i < walked.depth; ++i) seen_.push_back(frames[i].address() + 1);
    on_stack_ = walked.on_stack;
    return walked.end;
  }

  const MemoryFile memory_file_{true};
  const CodeMap code_{LoadedModules().list(), own_memory()};
  alignas(16) std::array<std::uintptr_t, 4096> stack_{};
  StackBounds bounds_{{word(0), word(0) + sizeof stack_}};
  StackMemory memory_;
  std::vector<std::uintptr_t> seen_;
  bool on_stack_ = false;
};

}  // namespace fiberscope::test
