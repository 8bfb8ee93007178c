// Markers, counters, zones and labels, as they reach the recording.
#include <fiberscope/markers.hpp>

#include "live.hpp"

namespace fiberscope::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;
using testing::VariantWith;

std::vector<std::string> names_of(const Profile& profile) {
  std::vector<std::string> names;
  for (const Marker& marker : profile.markers) names.push_back(marker.name);
  return names;
}

std::uint32_t resume_on_a_new_worker(Fiber& fiber) {
  return WorkerThread("other", [&](auto&) { fiber.resume(); }).id();
}

TEST(Markers, CarryTheirTaskTypedPayloadAndStack) {
  Session session;
  std::string table = "orders";
  Fiber({.name = "job"}, [&] {
    in_alpha([&] {
      mark("query", {{"rows", -3}, {"share", 0.25}, {"hit", true}, {"table", table}},
           FIBERSCOPE_WITH_STACK);
      mark("bare");
    });
  }).resume();
  table = "changed";
  const Seen seen = finish(session);
  ASSERT_THAT(names_of(seen.profile()), ElementsAre("query", "bare"));

  const Marker& query = seen.profile().markers[0];
  EXPECT_EQ(seen.profile().task_name(query.task), "job");
  EXPECT_FALSE(query.until);
  EXPECT_THAT(query.fields, ElementsAre(FieldsAre("rows", VariantWith<std::int64_t>(-3)),
                                        FieldsAre("share", VariantWith<double>(0.25)),
                                        FieldsAre("hit", VariantWith<bool>(true)),
                                        FieldsAre("table", VariantWith<std::string>("orders"))));
  EXPECT_TRUE(seen.through(query.stack, "in_alpha"));
  EXPECT_EQ(query.end, StackEnd::kRoot);
  EXPECT_EQ(seen.profile().markers[1].stack, StackId::kEmpty);
}

TEST(Markers, AnIntervalFollowsItsTaskToAnotherWorker) {
  const std::uint32_t first = fiberscope_worker_start("main");
  Interval too_early("too early");
  Session session;
  too_early.end();
  Fiber fiber({.name = "job"}, [] {
    Interval request("request");
    Fiber::park();
    request.end({{"status", 200}});
  });
  fiber.resume();
  std::this_thread::sleep_for(30ms);
  const std::uint32_t second = resume_on_a_new_worker(fiber);
  const Profile profile = profile_of(session.stop());
  ASSERT_THAT(names_of(profile), ElementsAre("request"));
  const Marker& request = profile.markers[0];
  EXPECT_EQ(request.worker, WorkerId{first});
  EXPECT_EQ(request.end_worker, WorkerId{second});
  EXPECT_EQ(profile.task_name(request.task), "job");
  EXPECT_GT(profile.time_ns(request.until.value()) - profile.time_ns(request.cycles), 29'000'000U);
}

TEST(Markers, AreAcceptedOnlyWhileASessionWantsThem) {
  EXPECT_FALSE(markers_on());
  fiberscope_mark("before", nullptr, 0, 0);
  {
    const Session refusing({.no_markers = true});
    EXPECT_FALSE(markers_on());
  }
  Session session;
  mark("first");
  session.pause();
  EXPECT_FALSE(markers_on());
  fiberscope_mark("paused", nullptr, 0, 0);
  session.resume();
  mark("second");
  EXPECT_THAT(names_of(profile_of(session.stop())), ElementsAre("first", "second"));
  EXPECT_FALSE(markers_on());
}

TEST(Markers, AreCutAtTheirLimitsAndTakeNulls) {
  Session session;
  std::string name;
  for (int i = 0; i < 200; ++i) name += "é";
  const std::vector fields(50, fiberscope_text(nullptr, name.c_str()));
  fiberscope_mark(name.c_str(), fields.data(), fields.size(), 0);
  fiberscope_mark(nullptr, nullptr, 5, 0);
  const Profile profile = profile_of(session.stop());
  ASSERT_THAT(names_of(profile), ElementsAre(name.substr(0, 254), ""));
  ASSERT_EQ(profile.markers[0].fields.size(), 32U);
  EXPECT_THAT(profile.markers[0].fields[31].value, VariantWith<std::string>(name.substr(0, 254)));
}

TEST(Markers, AFloodFromWorkersAndOtherThreadsIsKeptInOrderOrCounted) {
  constexpr std::int64_t kEach = 100'000;
  const auto flood = [](const char* name) {
    for (std::int64_t i = 0; i < kEach; ++i) mark(name, {{"i", i}});
  };
  Session session;
  {
    const WorkerThread worker("worker", [&](auto&) { flood("worker"); });
    const std::jthread first(flood, "first");
    const std::jthread second(flood, "second");
  }
  const Recording recording = session.stop();
  EXPECT_EQ(recording.count("markers") + recording.count("lost_markers"), 3U * kEach);
  std::map<std::string, std::int64_t> next;
  for (const Marker& marker : profile_of(recording).markers) {
    const auto index = std::get<std::int64_t>(marker.fields.at(0).value);
    ASSERT_LE(std::exchange(next[marker.name], index + 1), index) << marker.name;
    ASSERT_EQ(marker.worker.has_value(), marker.name == "worker");
  }
  EXPECT_GT(next["worker"], 10'000);
}

TEST(Counters, KeepEachValueInOrder) {
  Session session;
  for (const double depth : {1.0, 2.5, -4.0}) counter("queue", depth);
  std::thread(counter, "other", 7).join();
  const auto value = [](double expected) { return testing::Field(&CounterValue::value, expected); };
  EXPECT_THAT(profile_of(session.stop()).counters,
              ElementsAre(Pair("other", ElementsAre(value(7))),
                          Pair("queue", ElementsAre(value(1), value(2.5), value(-4)))));
}

TEST(Zones, SurviveAYieldAndAMigrationAndOnlyLabelsPassToChildren) {
  std::optional<Fiber> child;
  Fiber parent({.name = "parent"}, [&] {
    const Label tenant("tenant", "acme");
    const Zone outer("request");
    {
      const Label request("request", "17");
      const Zone inner("query");
      child.emplace(FiberOptions{.name = "child"}, [] { in_beta(Fiber::park); });
      Fiber::park();
      in_alpha([] { burn_cpu(50ms); });
    }
    in_gamma(Fiber::park);
  });
  // They are kept before any session runs.
  parent.resume();
  child->resume();
  Session session({.all_tasks = true});
  resume_on_a_new_worker(parent);
  await_rounds(session, 5);
  const Seen seen = finish(session);

  const auto both = ElementsAre(Pair("request", "17"), Pair("tenant", "acme"));
  const std::map<std::string, testing::Matcher<LabelSet>> expected = {
      {"in_alpha", FieldsAre("", ElementsAre("request", "query"), both)},
      {"in_beta", FieldsAre("", IsEmpty(), both)},
      {"in_gamma", FieldsAre("", ElementsAre("request"), ElementsAre(Pair("tenant", "acme")))}};
  for (const auto& [function, context] : expected) {
    EXPECT_GT(seen.through(function).size(), 0U) << function << seen.text();
    for (const Sample& sample : seen.through(function))
      ASSERT_THAT(seen.profile().label_set(sample.label_set), context) << function;
  }
  for (const Sample& sample : seen.named("other"))
    EXPECT_THAT(seen.profile().label_set(sample.label_set), FieldsAre("", IsEmpty(), IsEmpty()));
}

TEST(Zones, AreNeverTornOrAnotherTasksHoweverFastTheyChange) {
  const auto work = [](const char* letter, void (*within)(const Body&)) {
    const std::array values = {std::string(90, *letter), std::string(7, *letter)};
    fiberscope_zone_enter(letter);
    fiberscope_label_set("value", values[0].c_str());
    within([&] {
      for (std::size_t i = 0;; ++i, Fiber::park()) {
        fiberscope_label_set("value", values[i % 2].c_str());
        fiberscope_zone_enter(letter);
        fiberscope_zone_leave();
      }
    });
  };
  Fiber alpha({}, [&] { work("a", in_alpha); });
  Fiber beta({}, [&] { work("b", in_beta); });
  Session session({.all_tasks = true, .rate_hz = 20'000});
  {
    const WorkerThread worker("worker", [&](auto& stop) {
      for (; !stop; beta.resume()) alpha.resume();
    });
    await_samples(session, worker, 3000);
  }
  const Seen seen = finish(session);
  for (const auto& [function, letter] : {std::pair("in_alpha", 'a'), std::pair("in_beta", 'b')}) {
    EXPECT_GT(seen.through(function).sightings(), 300U) << seen.text();
    const testing::Matcher<LabelSet> own = FieldsAre(
        "", testing::AllOf(testing::Not(IsEmpty()), testing::Each(std::string(1, letter))),
        ElementsAre(
            Pair("value", testing::AnyOf(std::string(90, letter), std::string(7, letter)))));
    for (const Sample& sample : seen.through(function))
      ASSERT_THAT(seen.profile().label_set(sample.label_set), own);
  }
}

TEST(Zones, KeepTheOutermostSixteenAndRefuseALabelThatDoesNotFit) {
  Session session;
  fiberscope_zone_leave();
  for (int i = 0; i < 20; ++i) fiberscope_zone_enter(i == 0 ? "outermost" : "inner");
  mark("deep");
  for (int i = 0; i < 19; ++i) fiberscope_zone_leave();
  EXPECT_EQ(fiberscope_label_set("k", std::string(FIBERSCOPE_LABEL_BYTES - 3, 'v').c_str()), 1);
  EXPECT_EQ(fiberscope_label_set("more", "x"), 0);
  std::array<char, 4> start{};
  EXPECT_EQ(fiberscope_label_get("k", start.data(), start.size()), FIBERSCOPE_LABEL_BYTES - 3U);
  EXPECT_STREQ(start.data(), "vvv");
  EXPECT_EQ(fiberscope_label_set("k", std::string(FIBERSCOPE_LABEL_BYTES, 'w').c_str()), 0);
  mark("shallow");
  const Profile profile = profile_of(session.stop());
  EXPECT_EQ(profile.label_set(profile.markers.at(0).label_set).zones.size(), 16U);
  EXPECT_THAT(profile.label_set(profile.markers.at(1).label_set),
              FieldsAre("", ElementsAre("outermost"), IsEmpty()));
}

}  // namespace
}  // namespace fiberscope::test
