// The two promises: a program written against a release keeps working, and a recording that a
// release saved keeps opening. What is expected here is what old_program.c does.
#include <gmock/gmock.h>

#include "record_kinds.hpp"
#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;
using testing::VariantWith;

void expect_success_of(const std::string& program) {
  const TempDir folder;
  const Result result = run({built(program), folder / "x.fscope"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_TRUE(read_profile_file(folder / "x.fscope").finished());
}

TEST(OldProgram, WorksWithTodaysHeaders) { expect_success_of("old-program"); }

TEST(OldProgram, WorksWithTheHeadersOfItsRelease) { expect_success_of("old-program-old-headers"); }

// Made by the libraries of commit 69afefb, whose command code then appended the names and the
// ending. The libraries' files had been removed by then, so that there is a note about them.
class OldRecording : public testing::Test {
 protected:
  [[nodiscard]] const TaskInfo& task_named(std::string_view name) const {
    for (const auto& entry : profile_.tasks) {
      if (entry.second.name == name) return entry.second;
    }
    throw std::runtime_error("no task is called " + std::string(name));
  }

  const std::string path_ = SOURCE_DIR "/tests/releases/format-1-every-kind.fscope";
  const Seen seen_ = Seen::in_file(path_);
  const Profile& profile_ = seen_.profile();
};

TEST_F(OldRecording, HasEveryKindOfItsReleaseAndIsReadWhole) {
  constexpr std::uint32_t kKindsThen = 23;
  const auto kinds = kinds_in(payloads_of(read_file(path_)));
  EXPECT_EQ(kinds.size(), kKindsThen);
  EXPECT_EQ(*kinds.rbegin(), kKindsThen);
  EXPECT_EQ(profile_.unreadable_bytes, 0U);
  EXPECT_EQ(seen_.dropped(DropReason::kFileDamaged), 0U);
}

TEST_F(OldRecording, DescribesItsRun) {
  EXPECT_THAT(profile_.run.command, ElementsAre("./old_program", "x.fscope", "killed"));
  EXPECT_EQ(profile_.run.requested_hz, 200);
  EXPECT_EQ(profile_.run.alloc_interval, 64U << 10);
  EXPECT_TRUE(profile_.run.all_tasks && profile_.run.trace);
  EXPECT_EQ(profile_.worker(WorkerId{0}).name, "old-worker");
  EXPECT_THAT(profile_.modules.begin()->second.path, testing::EndsWith("/old_program"));
  EXPECT_EQ(profile_.fatal_signal, SIGTERM);
  EXPECT_THAT(profile_.symbols.notes, Contains(HasSubstr("no names for")));
}

TEST_F(OldRecording, ShowsItsWindowAndItsPause) {
  // The window begins at a status, and there is one every 0.1 s.
  EXPECT_NEAR(static_cast<double>(profile_.duration_ns()), 1.45e9, 0.06e9);
  EXPECT_THAT(profile_.markers, ElementsAre(Field(&Marker::name, "served")));
  ASSERT_EQ(profile_.pauses.size(), 1U);
  const auto [from_ns, to_ns] = profile_.pauses[0];
  EXPECT_THAT(to_ns - from_ns, AllOf(testing::Ge(50'000'000), testing::Lt(100'000'000)));
}

TEST_F(OldRecording, HasTheParkedTaskThroughout) {
  const Seen parked = seen_.named("waiter").in(SampleState::kParked).through("wait_for_ever");
  ASSERT_NE(parked.size(), 0U);
  const WaitInfo& wait = profile_.waits.at(parked.begin()->wait);
  EXPECT_EQ(wait.reason, "channel");
  EXPECT_EQ(wait.object, task_named("waiter").pointer);
  // Had the close before the pause been missed, two samples would overlap.
  EXPECT_NEAR(parked.ticks(),
              static_cast<double>(profile_.status.rounds - profile_.status.rounds_paused), 3);
}

TEST_F(OldRecording, HasTheRunningTasks) {
  const Seen server = seen_.named("server").through("spin_until").in_phase("gc");
  ASSERT_GE(server.size(), 10U);
  EXPECT_THAT(profile_.label_set(server.begin()->label_set),
              FieldsAre("gc", ElementsAre("request"), ElementsAre(Pair("tenant", "acme"))));
  const Seen script = seen_.named("script").through("inner");
  ASSERT_NE(script.size(), 0U);
  EXPECT_THAT(*script.begin()->functions, ElementsAre("inner", "outer"));
  EXPECT_EQ(seen_.named("refused").size(), 0U);
  EXPECT_NE(seen_.dropped(DropReason::kCallbackFailed), 0U);
}

TEST_F(OldRecording, HasTheLifeOfATask) {
  using enum TraceEvent::Kind;
  const TaskInfo& server = task_named("server");
  std::vector<TraceEvent::Kind> life;
  for (const TraceEvent& event : profile_.trace) {
    if (event.task == server.id) life.push_back(event.kind);
  }
  EXPECT_THAT(life, ElementsAre(kCreate, kWake, kSwitch, kEnd));
  Words spawned_in;
  for (StackId id = server.spawn_stack; id != StackId::kEmpty; id = profile_.node(id).caller) {
    const auto named = profile_.symbols.frames.find(profile_.node(id).location);
    if (named == profile_.symbols.frames.end()) continue;
    spawned_in.push_back(profile_.symbols.text(named->second.back().function));
  }
  EXPECT_THAT(spawned_in, IsSupersetOf({"spawn", "main"}));
  EXPECT_THAT(profile_.stack_uses, Contains(FieldsAre(server.id, testing::Gt(0), 128 * 1024)));
}

TEST_F(OldRecording, HasTheMarkerAndTheCounter) {
  const Marker& marker = profile_.markers.at(0);
  EXPECT_EQ(marker.task, task_named("server").id);
  EXPECT_GT(marker.until, marker.cycles);
  EXPECT_TRUE(seen_.through(marker.stack, "serve"));
  EXPECT_THAT(marker.fields, ElementsAre(FieldsAre("status", VariantWith<std::int64_t>(-7)),
                                         FieldsAre("ratio", VariantWith<double>(0.25)),
                                         FieldsAre("cached", VariantWith<bool>(true)),
                                         FieldsAre("url", VariantWith<std::string>("/index"))));
  EXPECT_THAT(profile_.counters,
              ElementsAre(Pair("queue", ElementsAre(Field(&CounterValue::value, 2.5)))));
}

TEST_F(OldRecording, HasOneBlockFreedAndOneLive) {
  const auto block = [](std::uint64_t size, bool freed) {
    return AllOf(
        Field(&Allocation::size, size), Field(&Allocation::weight_bytes, size),
        testing::Truly([=](const Allocation& made) { return made.free.has_value() == freed; }));
  };
  EXPECT_THAT(profile_.allocations, ElementsAre(block(4 << 20, true), block((4 << 20) + 1, false)));
}

}  // namespace
}  // namespace fiberscope::test
