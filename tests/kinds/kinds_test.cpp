// A task with no name goes by the program's function that it was started in.
#include <set>

#include "kinds.hpp"
#include "scheduler_hooks/events/kind_budget.hpp"

namespace fiberscope::test {
namespace {

std::map<std::string, Json> kinds_in(const Recording& recording) {
  std::map<std::string, Json> kinds;
  const Json trace = Json::parse(recording.text({"trace", "--json"}));
  for (const Json& kind : trace["names"]) kinds[kind["name"]] = kind;
  return kinds;
}

class Started : public testing::TestWithParam<std::tuple<const char*, const char*>> {};

TEST_P(Started, QuickAndSlowRequestsAreTwoKindsWithTheirLatencies) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const auto [program, scenario] = GetParam();
  const Recording recording({"--trace"},
                            {built(std::string("kinds-requests") + program), scenario});
  auto kinds = kinds_in(recording);
  ASSERT_EQ(kinds["slow_request"]["tasks"], 10) << Json(kinds);
  EXPECT_GE(kinds["slow_request"]["latency_ns"]["p50"], 30'000'000);
  EXPECT_EQ(kinds["(scheduler)"]["tasks"], 1) << Json(kinds);
  // The quick ones take 20 ms or more together. If no sample meets one, only their lambda is known.
  const bool has_lambda = scenario == std::string("lambdas") || scenario == std::string("branch");
  int quick = 0;
  for (const auto& [name, kind] : kinds) {
    if (name != "quick_request" && (!has_lambda || name.find("lambda") == std::string::npos))
      continue;
    quick += kind["tasks"].get<int>();
    if (kind["tasks"] > 500) {
      EXPECT_LT(kind["latency_ns"]["p50"], 10'000'000);
    }
  }
  EXPECT_EQ(quick, 990) << Json(kinds);
  EXPECT_GE(kinds["quick_request"]["tasks"], 985) << Json(kinds);
  // A static Boost does not announce ends, so the last task on each stack is not seen to end.
  const std::string ended = *program == '\0' ? "10" : "[0-9]+";
  EXPECT_THAT(recording.text({"trace"}),
              testing::ContainsRegex("Latency.*\n.*\n +" + ended + " .* slow_request\n"));
}

INSTANTIATE_TEST_SUITE_P(Kinds, Started,
                         testing::Combine(testing::Values("", "-static"),
                                          testing::Values("pointers", "lambdas", "functions",
                                                          "branch")));

TEST(Kinds, ALambdaThatDoesItsOwnWorkIsNamedByWhereItWasWritten) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording with_lines({"--trace", "--all-tasks"}, {built("kinds-requests"), "body"});
  EXPECT_EQ(kinds_in(with_lines)["lambda at " + line_of("requests.cpp", "the body")]["tasks"], 20);
  const Recording without({"--trace", "--all-tasks"}, {built("kinds-requests-no-lines"), "body"});
  // As GCC and Clang spell it.
  const auto name = testing::MatchesRegex(R"(run_bodies::(\{lambda#1\}|\$_[0-9]+))");
  const auto has_all = testing::Truly([](const Json& kind) { return kind["tasks"] == 20; });
  EXPECT_THAT(kinds_in(without), testing::Contains(testing::Pair(name, has_all)));
}

TEST(KindBudget, AdmitsABurstAndThenDrawsFairlyAtItsRate) {
  constexpr std::uint32_t kBatches = 2000;
  constexpr std::size_t kBatch = 500;
  KindBudget budget{};
  std::uint32_t now_ms = UINT32_MAX - 1000;
  int admitted = 0;
  for (int task = 0; task < 100'000; ++task) {
    const bool is_taken = budget.take_one(now_ms);
    ASSERT_TRUE(is_taken || task >= 2048) << task;
    admitted += is_taken ? 1 : 0;
  }
  EXPECT_EQ(admitted, 4096);
  std::array<int, 2> by_half{};
  for (std::uint32_t batch = 0; batch < kBatches; ++batch, now_ms += 5) {
    for (std::size_t task = 0; task < kBatch; ++task)
      by_half.at(2 * task / kBatch) += budget.take_one(now_ms) ? 1 : 0;
  }
  EXPECT_NEAR(by_half[0] + by_half[1], 3 * 5 * kBatches, 200);
  EXPECT_GT(by_half[1], by_half[0] * 0.8);
}

TEST(Kinds, OfAFloodOfTasksAreDrawnByLotAndKeepTheirLatencies) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({"--trace"}, {built("kinds-requests"), "flood"});
  const Profile profile = read_profile_file(recording.path);
  std::set<TaskId> looked_at;
  std::set<TaskId> passed_over;
  for (const EntryStack& entry : profile.entry_stacks)
    (entry.stack != StackId::kEmpty ? looked_at : passed_over).insert(entry.task);
  EXPECT_LE(looked_at.size(), 4096 + 3 * (profile.duration_ns() / 1'000'000 + 100));
  EXPECT_GE(looked_at.size(), 2048U);
  EXPECT_TRUE(std::ranges::none_of(passed_over, [&](TaskId id) { return looked_at.contains(id); }));

  const Json trace = Json::parse(recording.text({"trace", "--json"}));
  EXPECT_GT(trace["passed_over"], 1000);
  EXPECT_LE(trace["passed_over"], passed_over.size());
  EXPECT_THAT(recording.text({"trace"}), HasSubstr("Tasks came too quickly"));
  // Samples meet nearly all 400 of the slow ones, but only those that were drawn may count.
  const Json slow = kinds_in(recording)["long_request"];
  EXPECT_GT(slow["ended"], 15) << slow;
  EXPECT_LT(slow["ended"].get<double>(), 0.02 * static_cast<double>(looked_at.size())) << slow;
}

TEST(Kinds, ATasksNameIsKeptWhereItHasOne) {
  const Recording recording({"--trace"},
                            {built("example-server"), "--seconds", "1", "--clients", "2"});
  EXPECT_GT(kinds_in(recording)["connection"]["tasks"], 1);
  EXPECT_TRUE(read_profile_file(recording.path).entry_stacks.empty());
}

TEST(Kinds, WorkWhereverNamesDo) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({"--all-tasks"}, {built("kinds-requests"), "block"});
  const std::string kind = "write_audit_record";
  EXPECT_EQ(Json::parse(recording.text({"stalls", "--json", "--threshold=50ms", "--tasks",
                                        kind}))["stalls"][0]["task_name"],
            kind);
  EXPECT_THAT(recording.text({"report", "--by", "name"}), HasSubstr("\n" + kind + ": "));
  EXPECT_THAT(recording.text({"report", "--tasks", "write_*"}),
              testing::Not(HasSubstr("await_reply")));
  EXPECT_THAT(recording.text({"export", "--format=collapsed", "--by=name"}),
              HasSubstr("[session];"));
  EXPECT_THAT(recording.text({"export", "--format=jsonl"}), HasSubstr(R"("task_name":"session")"));
  EXPECT_THAT(recording.text({"diff", "--json", "--states=parked", recording.path}),
              HasSubstr(R"("name":"session")"));
}

TEST(Kinds, AreFoundFromOutsideAndPastALauncherThatCallsThroughAPointer) {
  const Subject subject(churn("pushing", "block"));
  const Json tasks = listing({"--pid", subject.pid()});
  std::map<std::string, int> names;
  for (const Json& group : tasks["groups"]) {
    for (const auto& [name, count] : group["names"].items()) names[name] += count.get<int>();
  }
  EXPECT_EQ(names, (std::map<std::string, int>{
                       {"stay", 60}, {"end_in_task", 1}, {"outside-churn (thread)", 1}}));
  EXPECT_THAT(fiberscope({"top", "--pid", subject.pid(), "--count=1", "--interval=0.2"}).out,
              HasSubstr("stay, parked"));
}

}  // namespace
}  // namespace fiberscope::test
