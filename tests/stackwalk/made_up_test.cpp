// Walks over made-up stacks, through functions whose frames are known.
#include <gmock/gmock.h>

#include "stackwalk/loaded_modules.hpp"
#include "stackwalk/walk.hpp"

// None of them is ever run. Each label is an address at which its function's frame is set up.
asm(R"(
  .pushsection .text
  .macro function label, cfi:vararg
  .cfi_startproc
  .irp directive, \cfi
  \directive
  .endr
  nop
\label: nop
  .cfi_endproc
  .endm
  function in_three_words, ".cfi_def_cfa_offset 24"
  function in_framed, ".cfi_def_cfa %rbp, 16", ".cfi_offset %rbp, -16"
  function in_root, ".cfi_undefined %rip"
  function in_huge, ".cfi_def_cfa_offset 0x100000"
  function in_standstill, ".cfi_def_cfa_offset 0"
  # DW_CFA_def_cfa_expression: DW_OP_skip to itself.
  function in_endless_expression, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff"
  # DW_CFA_def_cfa_expression: DW_OP_lit8, DW_OP_deref.
  function in_wild_read, ".cfi_escape 0x0f, 2, 0x38, 0x06"
  nop
in_bare: nop
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char in_three_words, in_framed, in_root, in_huge,
    in_standstill, in_endless_expression, in_wild_read, in_bare;

namespace fiberscope::test {
namespace {

using testing::ElementsAre;

std::uintptr_t at(const char& label) { return reinterpret_cast<std::uintptr_t>(&label); }

class MadeUpStack : public testing::Test {
 protected:
  std::uintptr_t word(std::size_t index) {
    return reinterpret_cast<std::uintptr_t>(&stack_[index]);
  }

  // The frames come back as return addresses.
  WalkEnd walk_from(const char& label, std::uintptr_t fp = 0, std::size_t depth = 32) {
    std::vector<Frame> frames(depth);
    const Walk walked =
        walk(code_, Registers::at(ReturnAddress{at(label)}, word(0), fp), bounds_, memory_, frames);
    seen_.clear();
    for (std::size_t i = 0; i < walked.depth; ++i) seen_.push_back(frames[i].address() + 1);
    on_stack_ = walked.on_stack;
    return walked.end;
  }

  const CodeMap code_{LoadedModules().list()};
  std::array<std::uintptr_t, 32> stack_{};
  StackBounds bounds_{{word(0), word(0) + sizeof stack_}};
  StackMemory memory_;
  std::vector<std::uintptr_t> seen_;
  bool on_stack_ = false;
};

TEST_F(MadeUpStack, FollowsStackPointerAndFramePointerRules) {
  stack_[2] = at(in_framed);
  stack_[11] = at(in_root);
  EXPECT_EQ(walk_from(in_three_words, word(10)), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_three_words), at(in_framed), at(in_root)));
}

TEST_F(MadeUpStack, GivesTheSameThroughASmallCopy) {
  std::array<std::byte, 96> scratch{};
  memory_ = StackMemory(scratch);
  stack_[2] = at(in_framed);
  stack_[29] = at(in_root);
  EXPECT_EQ(walk_from(in_three_words, word(28)), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_three_words), at(in_framed), at(in_root)));
}

TEST_F(MadeUpStack, IsCutAtAWholeFrameOnlyWhenItIsLonger) {
  stack_[2] = at(in_three_words);
  stack_[5] = at(in_root);
  EXPECT_EQ(walk_from(in_three_words, 0, 3), WalkEnd::kRoot);
  EXPECT_EQ(walk_from(in_three_words, 0, 2), WalkEnd::kDepthLimit);
  EXPECT_THAT(seen_, ElementsAre(at(in_three_words), at(in_three_words)));
}

TEST_F(MadeUpStack, StopsAtTheBoundsWhateverTheRulesSay) {
  for (const char* label : {&in_huge, &in_standstill, &in_endless_expression, &in_wild_read}) {
    EXPECT_EQ(walk_from(*label), WalkEnd::kOutOfBounds);
    EXPECT_THAT(seen_, ElementsAre(at(*label)));
  }
  EXPECT_EQ(walk_from(in_framed, 8), WalkEnd::kOutOfBounds);
}

TEST_F(MadeUpStack, SaysWhenTheFramePointerIsNotKnown) {
  EXPECT_EQ(walk_from(in_framed), WalkEnd::kMissingRegister);
}

TEST_F(MadeUpStack, KnowsThatItIsOnAnotherStack) {
  bounds_.range.low = word(1);
  walk_from(in_root);
  EXPECT_FALSE(on_stack_);
  EXPECT_TRUE(seen_.empty());
}

TEST_F(MadeUpStack, MarksAGuessByTheFramePointer) {
  stack_[5] = at(in_root);
  EXPECT_EQ(walk_from(in_bare, word(4)), WalkEnd::kFramePointer);
  EXPECT_THAT(seen_, ElementsAre(at(in_bare), at(in_root)));
}

TEST_F(MadeUpStack, DiscardsAGuessThatLeadsNowhere) {
  stack_[5] = at(in_huge);
  EXPECT_EQ(walk_from(in_bare, word(4)), WalkEnd::kNoUnwindInfo);
  EXPECT_THAT(seen_, ElementsAre(at(in_bare)));
}

TEST_F(MadeUpStack, DoesNotShowAReturnAddressThatIsNoCode) {
  stack_[2] = 0x1234;
  EXPECT_EQ(walk_from(in_three_words), WalkEnd::kUnknownCode);
  EXPECT_THAT(seen_, ElementsAre(at(in_three_words)));
}

TEST_F(MadeUpStack, TakesWhatIsPlantedAboveTheEntryForTheRoot) {
  bounds_.entry_sp = word(0);
  stack_[2] = at(in_bare);
  EXPECT_EQ(walk_from(in_three_words), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_three_words)));
}

}  // namespace
}  // namespace fiberscope::test
