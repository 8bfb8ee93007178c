// Walks over made-up stacks that mean the same on every processor, and the reads beneath them.
#include "made_up.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <thread>

#ifdef __x86_64__
asm(".macro with_registers name\n \\name %rbp, %rip\n .endm");
#else
asm(".macro with_registers name\n \\name x29, x30\n .endm");
#endif

asm(R"(
  .pushsection .text
  .macro functions fp, ra
  function in_four_words, ".cfi_offset \ra, -8", ".cfi_def_cfa_offset 32"
  function in_framed, ".cfi_offset \ra, -8", ".cfi_def_cfa \fp, 16", ".cfi_offset \fp, -16"
  function in_root, ".cfi_undefined \ra"
  function in_huge, ".cfi_offset \ra, -8", ".cfi_def_cfa_offset 0x100000"
  function in_standstill, ".cfi_offset \ra, -8", ".cfi_def_cfa_offset 0"
  # DW_CFA_def_cfa_expression: DW_OP_skip to itself.
  function in_endless_expression, ".cfi_offset \ra, -8", ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff"
  # DW_CFA_def_cfa_expression: DW_OP_lit8, DW_OP_deref.
  function in_wild_read, ".cfi_offset \ra, -8", ".cfi_escape 0x0f, 2, 0x38, 0x06"
  .endm
  with_registers functions
  nop
in_bare: nop
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char in_four_words, in_framed, in_root, in_huge,
    in_standstill, in_endless_expression, in_wild_read, in_bare;

namespace fiberscope::test {
namespace {

using testing::ElementsAre;

TEST_F(MadeUpStack, FollowsStackPointerAndFramePointerRules) {
  stack_[3] = at(in_framed);
  stack_[11] = at(in_root);
  EXPECT_EQ(walk_from(in_four_words, word(10)), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_four_words), at(in_framed), at(in_root)));
}

TEST_F(MadeUpStack, GivesTheSameThroughASmallCopy) {
  std::array<std::byte, 96> scratch{};
  memory_ = StackMemory(own_memory(), scratch);
  stack_[3] = at(in_framed);
  stack_[29] = at(in_root);
  EXPECT_EQ(walk_from(in_four_words, word(28)), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_four_words), at(in_framed), at(in_root)));
}

TEST_F(MadeUpStack, IsCutAtAWholeFrameOnlyWhenItIsLonger) {
  stack_[3] = at(in_four_words);
  stack_[7] = at(in_root);
  EXPECT_EQ(walk_from(in_four_words, 0, 3), WalkEnd::kRoot);
  EXPECT_EQ(walk_from(in_four_words, 0, 2), WalkEnd::kDepthLimit);
  EXPECT_THAT(seen_, ElementsAre(at(in_four_words), at(in_four_words)));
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
  stack_[3] = 0x1234;
  EXPECT_EQ(walk_from(in_four_words), WalkEnd::kUnknownCode);
  EXPECT_THAT(seen_, ElementsAre(at(in_four_words)));
}

TEST_F(MadeUpStack, TakesWhatIsPlantedAboveTheEntryForTheRoot) {
  bounds_.entry_sp = word(0);
  stack_[3] = at(in_bare);
  EXPECT_EQ(walk_from(in_four_words), WalkEnd::kRoot);
  EXPECT_THAT(seen_, ElementsAre(at(in_four_words)));
}

// As in a container whose seccomp policy refuses the call. An emulator has neither.
void without_process_vm_readv(const std::function<void()>& body) {
  std::thread([&] {
    std::array<sock_filter, 4> code = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog program{code.size(), code.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    ASSERT_EQ(process_vm_readv(gettid(), nullptr, 0, nullptr, 0, 0), -1);
    body();
  }).join();
}

// The last eight bytes of a page, with nothing mapped after them.
std::uintptr_t map_edge(std::uint64_t contents) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* memory = static_cast<std::byte*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  munmap(memory + page, page);
  std::memcpy(memory + page - sizeof contents, &contents, sizeof contents);
  return reinterpret_cast<std::uintptr_t>(memory + page - sizeof contents);
}

int lowest_free_descriptor() {
  const int descriptor = dup(STDOUT_FILENO);
  close(descriptor);
  return descriptor;
}

TEST(RefusedReads, GoThroughProcOnlyOnAThreadThatAllowsIt) {
  without_process_vm_readv([] {
    const std::uintptr_t edge = map_edge(42);
    EXPECT_EQ(safe_read<std::uint64_t>(edge), std::nullopt);
    const int free_before = lowest_free_descriptor();
    for (const bool keep_open : {false, true}) {
      const MemoryFile file(keep_open);
      std::array<std::uint64_t, 2> words{};
      EXPECT_EQ(safe_read_some(edge, words.data(), sizeof words), sizeof words[0]);
      EXPECT_EQ(words[0], 42U);
      EXPECT_EQ(safe_read<char>(edge + sizeof words[0]), std::nullopt);
      EXPECT_EQ(lowest_free_descriptor() != free_before, keep_open);
    }
    EXPECT_EQ(lowest_free_descriptor(), free_before);
  });
}

TEST(RefusedReads, LeaveComparisonsWorking) {
  const auto compare = [] {
    const std::array<std::uint64_t, 2> words = {42, 0};
    const std::uint64_t other = 42 | std::uint64_t{1} << 40;
    const std::uintptr_t edge = map_edge(42);
    EXPECT_TRUE(safe_equal(edge, words.data(), sizeof words[0]));
    EXPECT_FALSE(safe_equal(edge, &other, sizeof other));
    EXPECT_FALSE(safe_equal(edge, words.data(), sizeof words));
  };
  compare();
  without_process_vm_readv(compare);
}

}  // namespace
}  // namespace fiberscope::test
