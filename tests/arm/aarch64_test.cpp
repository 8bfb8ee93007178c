// Walks over made-up stacks, through the oddities of AArch64.
#include "stackwalk/made_up.hpp"

#include <sys/auxv.h>
#include <sys/prctl.h>

#include <csignal>

asm(R"(
  .pushsection .text
  .macro record_at size, distance
  .cfi_def_cfa_offset \size
  .cfi_offset x29, -\distance
  .cfi_offset x30, 8 - \distance
  .endm
  function in_outermost, ".cfi_undefined x30"
  function in_leaf
  function in_leaf_with_locals, ".cfi_def_cfa_offset 32"
  function in_record_at_bottom, "record_at 64, 64"
  function in_large_as_gcc_has_it, "record_at 16384, 16368"
  function in_large_as_clang_has_it, "record_at 16384, 16"
  function in_signed, .cfi_negate_ra_state, "record_at 16, 16"
  function in_signed_with_key_b, .cfi_b_key_frame, .cfi_negate_ra_state, "record_at 16, 16"
  function in_return_through_x15, ".cfi_return_column x15"
  // DW_CFA_def_cfa_expression: sp + 16 + 8 * VG.
  function in_vector_frame, "record_at 16, 16", ".cfi_escape 15, 8, 0x8f, 16, 0x92, 46, 0, 0x38, 0x1e, 0x22"

  nop
in_nothing_known:
  nop
lazy_binding_stub:
  hint 34
  stp x16, x30, [sp, -16]!
  adrp x16, plain_stub
  ldr x17, [x16, 8]
  add x16, x16, 8
  br x17
plain_stub:
  adrp x16, plain_stub
  ldr x17, [x16, 16]
  add x16, x16, 16
  hint 12
  br x17

  nop
bare_signal_return:
  mov x8, 139
  svc 0
  // As Linux had it before 5.8.
  .cfi_startproc
  .cfi_signal_frame
  .cfi_def_cfa x29, 0
  .cfi_offset x29, 0
  .cfi_offset x30, 8
  nop
described_signal_return:
  mov x8, 139
  svc 0
  .cfi_endproc
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char in_outermost, in_leaf, in_leaf_with_locals,
    in_record_at_bottom, in_large_as_gcc_has_it, in_large_as_clang_has_it, in_signed,
    in_signed_with_key_b, in_return_through_x15, in_vector_frame, in_nothing_known,
    lazy_binding_stub, plain_stub, bare_signal_return, described_signal_return;

namespace fiberscope::test {
namespace {

using testing::ElementsAre;

class ArmStack : public MadeUpStack {
 protected:
  Registers interrupted_at(std::uintptr_t pc, std::uintptr_t link, std::uintptr_t fp = 0) {
    Registers registers = Registers::at(InterruptedAddress{pc}, word(0), fp);
    registers.values[processor::kReturn] = link;
    return registers;
  }
  bool is_fast(const char& label) { return code_.rule_at(at(label))->plain(); }
};

TEST_F(ArmStack, TakesALeafsCallerFromTheLinkRegister) {
  stack_[1] = at(in_outermost);
  EXPECT_EQ(walk_from(interrupted_at(at(in_leaf), at(in_record_at_bottom))), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_leaf) + 1, at(in_record_at_bottom), at(in_outermost)));

  stack_[4 + 1] = std::exchange(stack_[1], 0);
  EXPECT_EQ(walk_from(interrupted_at(at(in_leaf_with_locals), at(in_record_at_bottom))),
            WalkEnd::kRoot);
  EXPECT_EQ(seen_.size(), 3U);
}

TEST_F(ArmStack, DoesNotTrustTheLinkRegisterAfterACall) {
  stack_[1] = at(in_leaf_with_locals);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(walk_from(in_record_at_bottom), WalkEnd::kOutOfBounds);
    EXPECT_THAT(seen_, ElementsAre(at(in_record_at_bottom), at(in_leaf_with_locals)));
  }
}

TEST_F(ArmStack, KeepsLargeFramesOfBothCompilersOnTheFastPath) {
  stack_[3] = at(in_large_as_clang_has_it);
  stack_[4095] = at(in_outermost);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(walk_from(in_large_as_gcc_has_it), WalkEnd::kRoot);
    EXPECT_EQ(seen_.size(), 3U);
  }
  EXPECT_TRUE(is_fast(in_large_as_gcc_has_it));
  EXPECT_TRUE(is_fast(in_large_as_clang_has_it));
}

TEST_F(ArmStack, StripsSignaturesFromTheContextAndFromEveryFrame) {
  const std::uintptr_t signature =
      (getauxval(AT_HWCAP) & HWCAP_PACA) != 0 ? std::uintptr_t{0x70} << 48 : 0;
  stack_[1] = at(in_signed_with_key_b) | signature;
  stack_[3] = at(in_outermost) | signature;
  // The second pass finds the rules cached, and takes the hot loop.
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(walk_from(Registers::at(ReturnAddress{at(in_signed) | signature}, word(0), 0)),
              WalkEnd::kRoot);
    EXPECT_THAT(seen_, ElementsAre(at(in_signed), at(in_signed_with_key_b), at(in_outermost)));
  }
  EXPECT_TRUE(is_fast(in_signed_with_key_b));
}

// As glibc's rawmemchr does around its call of strlen.
TEST_F(ArmStack, FollowsAReturnAddressInAnotherRegister) {
  Registers start = interrupted_at(at(in_leaf), at(in_return_through_x15));
  start.values[15] = at(in_outermost);
  EXPECT_EQ(walk_from(start), WalkEnd::kRoot);
  EXPECT_EQ(seen_.size(), 3U);
}

TEST_F(ArmStack, SizesAFrameByTheVectorLength) {
  const int length = prctl(PR_SVE_GET_VL);
  if (length < 0) {
    EXPECT_EQ(walk_from(in_vector_frame), WalkEnd::kOutOfBounds);
    return;
  }
  stack_[static_cast<std::size_t>(length & PR_SVE_VL_LEN_MASK) / 8 + 1] = at(in_outermost);
  EXPECT_EQ(walk_from(in_vector_frame), WalkEnd::kRoot);
}

TEST_F(ArmStack, UnwindsFromEveryInstructionOfAPltStub) {
  for (std::uintptr_t pc = at(lazy_binding_stub); pc < at(plain_stub) + 20; pc += 4) {
    const bool has_pushed = pc >= at(lazy_binding_stub) + 8 && pc < at(plain_stub);
    stack_ = {};
    stack_[has_pushed ? 3 : 1] = at(in_outermost);
    EXPECT_EQ(walk_from(interrupted_at(pc, at(in_signed))), WalkEnd::kRoot);
    EXPECT_THAT(seen_, ElementsAre(pc + 1, at(in_signed), at(in_outermost)));
  }
  EXPECT_EQ(walk_from(interrupted_at(at(in_nothing_known), at(in_signed))), WalkEnd::kNoUnwindInfo);
}

TEST_F(ArmStack, CrossesASignalFrameWithOrWithoutUnwindInformation) {
  auto& context = *reinterpret_cast<ucontext_t*>(word(2) + sizeof(siginfo_t));
  context.uc_mcontext.pc = at(in_leaf);
  context.uc_mcontext.sp = word(2000);
  context.uc_mcontext.regs[processor::kReturn] = at(in_signed);
  stack_[2001] = at(in_outermost);
  for (const char* trampoline : {&bare_signal_return, &described_signal_return}) {
    stack_[1] = at(*trampoline);
    EXPECT_EQ(walk_from(in_signed, word(1990)), WalkEnd::kRoot);
    EXPECT_THAT(seen_, ElementsAre(at(in_signed), at(*trampoline), at(in_leaf) + 1, at(in_signed),
                                   at(in_outermost)));
    EXPECT_EQ(walk_from(Registers::at(InterruptedAddress{at(*trampoline) + 4}, word(2), 0)),
              WalkEnd::kRoot);
    EXPECT_EQ(seen_.size(), 4U);
  }
}

TEST_F(ArmStack, GuessesFromARecordAtTheBottomOfAFrame) {
  stack_[0] = word(10);
  stack_[1] = at(in_record_at_bottom);
  stack_[11] = at(in_outermost);
  EXPECT_EQ(walk_from(in_nothing_known, word(0)), WalkEnd::kFramePointer);
  EXPECT_EQ(seen_.size(), 3U);
  // All that the kernel tells of a thread that sleeps in a leaf.
  EXPECT_EQ(walk_from(interrupted_at(at(in_leaf), 0)), WalkEnd::kFramePointer);
  EXPECT_THAT(seen_, ElementsAre(at(in_leaf) + 1, at(in_record_at_bottom), at(in_outermost)));
}

TEST(ArmRuleCache, TellsApartAddressesOf52Bits) {
  const auto cache = std::make_unique<RuleCache>();
  constexpr std::uintptr_t kHigh = 0xf'ffff'1234'5678;
  cache->insert(kHigh, Rule(16));
  ASSERT_TRUE(cache->find(kHigh));
  EXPECT_EQ(cache->find(kHigh)->bits(), 16U);
  for (unsigned bit = 2; bit < 64; ++bit)
    EXPECT_FALSE(cache->find(kHigh ^ std::uintptr_t{1} << bit));
}

}  // namespace
}  // namespace fiberscope::test
