// Hazards to the walk: the loader, exceptions, switches and odd stacks.
#include <regex>
#include <set>

#include "hazards.hpp"
#include "workloads/strand.hpp"

namespace fiberscope::test {

void expect_strands_keep_their_stacks(const Seen& seen) {
  expect_tasks_keep_their_stacks(seen);
  for (const bool alpha : {true, false}) {
    const Seen wrong = seen.through(alpha ? "in_alpha" : "in_beta").where([&](auto& sample) {
      return workload::Strand::runs_under_alpha(seen.profile().task(sample.task).pointer) != alpha;
    });
    EXPECT_EQ(wrong.size(), 0U) << wrong.text();
  }
}

namespace {

using testing::HasSubstr;
using testing::Not;

class Stacks : public BothModes {};

TEST_P(Stacks, ThreadsInsideTheLoaderAreSampledAndHoldNothingUp) {
  const Seen seen = record_well(kFast, host("loader")).seen;
  EXPECT_GT(seen.through("dlopen").sightings(), 10U) << seen.text();
  EXPECT_GT(seen.through("dl_iterate_phdr").sightings(), 10U);
}

TEST_P(Stacks, ExceptionsAreCaughtAndTimeShowsUnderTheThrow) {
  for (const std::string& runtime : kRuntimes) {
    SCOPED_TRACE(runtime);
    const Seen seen = record_well(kFast, host("exceptions", runtime)).seen;
    EXPECT_GT(seen.through("__cxa_throw").through("throw_from_depth").sightings(), 10U)
        << seen.text();
    expect_strands_keep_their_stacks(seen);
  }
}

TEST_P(Stacks, NoInstructionOfASwitchGivesOneTaskAnothersStack) {
  for (const std::string& runtime : kRuntimes) {
    // The sanitizer's own swapcontext runs for tens of thousands of instructions.
    if (sanitized() && runtime == "ucontext") continue;
    SCOPED_TRACE(runtime);
    const Seen seen = record_well({"--rate", "5000"}, host("every_instruction", runtime)).seen;
    expect_strands_keep_their_stacks(seen);
    std::set<Location> places;
    for (const Sample& sample : seen.in(SampleState::kRunning)) {
      places.insert(seen.profile().node(sample.stack).location);
    }
    EXPECT_GT(places.size(), 100U) << seen.text();
    EXPECT_GT(seen.dropped(DropReason::kMidSwitch), 10U);
    expect_roots(seen);
  }
}

TEST_P(Stacks, PaintedStacksAndNestedCoroutinesHaveOneCleanRoot) {
  for (const std::string& runtime : kRuntimes) {
    SCOPED_TRACE(runtime);
    const Seen seen = record_well(kFast, host("painted_stacks", runtime)).seen;
    expect_strands_keep_their_stacks(seen);
    const Seen invented = seen.through("never_on_a_stack").where([](const SeenSample& sample) {
      return !sample.through("Strand::make");
    });
    EXPECT_EQ(invented.size(), 0U) << invented.text();
    std::set<std::string> roots;
    for (const SeenSample& sample : seen.through("spin_for")) {
      EXPECT_EQ(sample.end, StackEnd::kRoot) << sample.text();
      roots.insert(sample.functions->back());
    }
    EXPECT_EQ(roots.size(), 1U) << seen.text();
  }
}

TEST_P(Stacks, AFiberWithAnAbsurdSizeIsKeptAsUnfollowed) {
  const Seen seen = record_well(kFast, host("wrong_stack_size")).seen;
  EXPECT_GT(seen.through("in_alpha").sightings(), 30U) << seen.text();
  expect_kept_as_unfollowed(seen, "in_beta", 30);
}

TEST_P(Stacks, NothingIsWrittenToANearlyFullFiberStack) {
  for (const Words& program :
       {host("full_stack", "hooks"), host("full_stack", "boost"), host("full_stack", "ucontext"),
        host("small_alternate_stack"), host("no_alternate_stack")}) {
    SCOPED_TRACE(program[1] + " " + program[2]);
    const Seen seen = record_well(kFast, program).seen;
    EXPECT_GT(seen.through("spin_on_a_full_stack").through("in_alpha").sightings(), 30U)
        << seen.text();
  }
}

TEST_P(Stacks, AHandlerOnTheProgramsAlternateStackIsWalkedBackToItsFiber) {
  const Seen seen = record_well(kFast, host("running_on_alternate_stack")).seen;
  const Seen in_handler = seen.through("in_gamma");
  EXPECT_GT(in_handler.sightings(), 30U) << seen.text();
  EXPECT_EQ(in_handler.through("in_alpha").ending(StackEnd::kRoot).size(), in_handler.size());
}

TEST_P(Stacks, ChurnNeverShowsAnEarlierOccupant) {
  for (const std::string& runtime : kRuntimes) {
    SCOPED_TRACE(runtime);
    const Seen seen = record_well(kFast + Words{"--task-budget", "1"}, host("churn", runtime)).seen;
    expect_strands_keep_their_stacks(seen);
    EXPECT_GT(seen.through("in_alpha").size(), all_tasks() ? 100U : 0U) << seen.text();
    expect_roots(seen);
  }
}

TEST_P(Stacks, OddFramesAreRightOrCutAndMarked) {
  const Seen seen = record_well({"--rate", "5000"}, host("odd_frames")).seen;
  const auto expect_all = [](const Seen& some, StackEnd end, std::size_t depth) {
    EXPECT_GT(some.sightings(), 10U);
    const Seen right = some.ending(end).where(
        [&](const SeenSample& sample) { return sample.functions->size() >= depth; });
    // At a function's first and last instructions, these have other frames than they claim.
    EXPECT_GE(right.size() + 2, some.size()) << some.text();
  };
  expect_all(seen.through("spin_for"), StackEnd::kDepthLimit, 256);
  expect_all(seen.through("without_cfi"), StackEnd::kNoUnwindInfo, 1);
  expect_all(seen.through("with_wrong_cfi"), StackEnd::kOutOfBounds, 1);
  expect_all(seen.through("with_right_cfi").through("raise"), StackEnd::kRoot, 8);

  const Seen whole = record_well({"--depth", "6000"}, host("odd_frames")).seen;
  expect_all(whole.through("clock_gettime").through("in_alpha"), StackEnd::kRoot, 5000);
}

TEST_P(Stacks, ALibraryNeverGetsTheNamesOfTheOneThatReplacedIt) {
  const Seen seen = record_well({"--rate", "5000"}, host("replaced_library")).seen;
  EXPECT_GT(seen.through("plugin_a_spins").through("in_alpha").sightings(), 10U) << seen.text();
  EXPECT_GT(seen.through("plugin_b_spins").through("in_beta").sightings(), 10U);
  EXPECT_EQ(seen.through("plugin_a_spins").through("in_beta").size(), 0U);
  EXPECT_EQ(seen.through("plugin_b_spins").through("in_alpha").size(), 0U);
}

TEST_P(Stacks, AProgramWithAddressSanitizerReportsNothing) {
  const auto [result, seen] =
      record_well(kFast + Words{"--alloc-interval", "1K"}, {built("sanitized-host"), "share"});
  EXPECT_THAT(result.err, Not(HasSubstr("ERROR")));
  EXPECT_EQ(seen.through("spin_for").task_count(), 2U) << seen.text();
}

FIBERSCOPE_IN_BOTH_MODES(Stacks);

TEST(Library, ASessionRunsWhileAThreadHoldsTheLoadersLock) {
  const TempDir folder;
  const Result result = run(host("loader_lock_held", folder / "out"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(Seen::in_file(folder / "out").through("dl_iterate_phdr").sightings(), 20U);
}

TEST(Library, OpenedLateItNeverAllocatesInAHandler) {
  if (sanitized()) GTEST_SKIP() << "the program and the sanitizer both replace malloc";
  const TempDir folder;
  const Result result = run({built("late-loader"), built_library("libfiberscope.so"),
                             built_library("plugin-a.so"), folder / "out"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(Seen::in_file(folder / "out").through("allocate").sightings(), 400U);
}

// So the order of linking cannot change who provides _Unwind_*, or any other function of the
// host's.
TEST(Library, ExportsNoRuntimeFunction) {
  for (const char* file : {"libfiberscope.so", "libfiberscope-preload.so"}) {
    // These are wrappers, of Boost's switches and of the end of a module.
    const std::string defined =
        std::regex_replace(run({"nm", "-D", "--defined-only", built_library(file)}).out,
                           std::regex(" (_ZN5boost7context|__cxa_finalize)"), "");
    EXPECT_THAT(defined, HasSubstr(" fiberscope_switch_begin"));
    for (const char* prefix : {" _Unwind", " unw_", " __cxa", " _Z", " uv_"}) {
      EXPECT_THAT(defined, Not(HasSubstr(prefix)));
    }
  }
}

// A host may bring any version of the C++ library, or none.
TEST(Library, NeedsOnlyTheCRuntime) {
  // libgcc_s must be the host's, or there would be two unwinders for its exceptions.
  std::string allowed = "c|m|gcc_s|fiberscope";
  if (sanitized()) allowed += R"(|stdc\+\+|asan|ubsan)";
  for (const char* file : {"libfiberscope.so", "libfiberscope-preload.so", "libfiberscope-alloc.so",
                           "libfiberscope-check.so"}) {
    std::vector<std::string> needed;
    std::istringstream words(run({"objdump", "-p", built_library(file)}).out);
    for (std::string word; words >> word;) {
      if (word == "NEEDED") words >> needed.emplace_back();
    }
    EXPECT_THAT(needed, testing::Contains("libc.so.6")) << file;
    EXPECT_THAT(needed,
                testing::Each(testing::ContainsRegex("^(lib(" + allowed + ")\\.so|ld-linux)")))
        << file;
  }
}

}  // namespace
}  // namespace fiberscope::test
