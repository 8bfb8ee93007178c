// Tasks that finished unannounced, and what rings and rolled files keep of unannounced switches.
#include <fmt/format.h>

#include <filesystem>

#include "analysis/merge.hpp"
#include "command.hpp"
#include "recording/sinks/retention.hpp"

namespace fiberscope::test {
namespace {

using Verdict = SuspectStack::Verdict;

// Says "finished" of every suspect, as the command does after reading the program's code.
std::string with_verdicts(const std::string& bytes) {
  std::vector<SuspectStack> suspects = read_profile(bytes).suspects;
  for (SuspectStack& suspect : suspects) suspect.verdict = Verdict::kFinished;
  return bytes + encode_verdicts(suspects);
}

// "TASK STATE FIRST_ROUND" for each sample.
Words samples_of(const Profile& profile) {
  Words all;
  for (const Sample& sample : profile.samples) {
    all.push_back(fmt::format("{} {} {}", static_cast<std::uint64_t>(sample.task),
                              name_of(sample.state), sample.round));
  }
  return all;
}

class FinishedTasks : public testing::Test {
 protected:
  FinishedTasks() { app.writer().add(SuspectStack{app.stack(exit)}); }

  void run_for(TaskId task, std::uint64_t rounds) {
    app.add({.ticks = rounds, .task = task, .stack = app.stack({"entry"}), .worker = worker});
  }
  void switch_at(std::uint64_t time_us, TaskId to, TaskId from) {
    app.event(time_us, {{}, to, from, worker});
  }
  std::string judged() {
    replace_file(path, with_verdicts(read_recording_bytes(app.save(path))));
    return path;
  }
  Words history(const char* task) {
    return rows(json_of({"trace", path, "--task", task})["task"]["history"],
                {"state", "time_ns", "duration_ns"});
  }

  TempDir folder;
  std::string path = folder / "app.fscope";
  MadeUp app{{.trace = true}};
  const Frames exit = {"entry", "leave"};
  WorkerId worker = app.worker("main");
  TaskId thread = app.own_stack(worker);
  TaskId pooled = app.task("");
};

TEST_F(FinishedTasks, SuspectsAndVerdictsAreReadAsWritten) {
  const StackId other = app.stack({"entry", "wait"});
  app.writer().add(SuspectStack{other, {1, 0x30}, Location{2, 0}});
  app.writer().add(SuspectStack{StackId{99}});
  const std::string bytes = read_recording_bytes(app.save(path));
  std::vector<SuspectStack> suspects = read_profile(bytes).suspects;
  ASSERT_EQ(suspects.size(), 2U);
  suspects[1].verdict = Verdict::kWaiting;
  suspects = read_profile(bytes + encode_verdicts(suspects)).suspects;
  EXPECT_TRUE(suspects[0].verdict == Verdict::kUndecided && !suspects[0].entry);
  EXPECT_TRUE(suspects[1].verdict == Verdict::kWaiting && suspects[1].stack == other);
  EXPECT_TRUE((suspects[1].returns_to == Location{1, 0x30} && suspects[1].entry == Location{2, 0}));
}

TEST_F(FinishedTasks, AreGoneOnceJudgedAndOthersStay) {
  app.park(pooled, exit, 0, 10);
  app.park(app.task(""), {"entry", "wait"}, 1, 10);
  app.writer().add(SuspectStack{StackId::kEmpty});
  app.add({.round = 2,
           .task = app.task(""),
           .state = SampleState::kParked,
           .end = StackEnd::kNoContext});
  Profile profile = read_profile_file(app.save(path));
  EXPECT_THAT(samples_of(profile), ElementsAre("2 parked 0", "3 parked 1", "4 parked 2"));

  for (SuspectStack& suspect : profile.suspects) suspect.verdict = Verdict::kFinished;
  remove_finished_tasks(profile);
  remove_finished_tasks(profile);
  EXPECT_THAT(samples_of(profile), ElementsAre("3 parked 1", "4 parked 2"));
  EXPECT_EQ(profile.counts.attempted, 2U);
  EXPECT_EQ(profile.counts.recorded, 2U);
  EXPECT_EQ(profile.counts.recorded_weight_ns, 10 * kMs);
  EXPECT_EQ(samples_of(read_profile_file(judged())), samples_of(profile));
}

TEST_F(FinishedTasks, WithoutAVerdictAreSaidToBeInDoubt) {
  app.park(pooled, exit, 0, 10);
  app.park(app.task(""), {"entry", "wait"}, 0, 10);
  app.save(path);
  const auto doubt = HasSubstr("1 task shown as parked may have finished");
  EXPECT_THAT(output_of({"tasks", path}), doubt);
  // The other recording comes first, so that this one's stacks get new ids.
  const std::string other = save_server(folder / "other", {.pid = 101, .program = "/other"});
  EXPECT_THAT(output_of({"tasks", other, path}), doubt);

  const std::string bytes = read_recording_bytes(path);
  std::vector<SuspectStack> suspects = read_profile(bytes).suspects;
  suspects.at(0).verdict = Verdict::kWaiting;
  replace_file(path, bytes + encode_verdicts(suspects));
  EXPECT_THAT(output_of({"tasks", path}), Not(doubt));
}

TEST_F(FinishedTasks, EachBodyOnAPooledStackIsATaskOfItsOwn) {
  using enum TraceEvent::Kind;
  app.event(0, {{}, pooled, thread, worker, 0, kCreate});
  switch_at(0, pooled, thread);
  run_for(pooled, 2);
  // The tick that finds the task finished is stamped just before the task's last switch.
  switch_at(2100, thread, pooled);
  app.park(pooled, exit, 2, 10);
  run_for(thread, 8);
  switch_at(9500, pooled, thread);
  run_for(pooled, 2);
  app.writer().add(Marker{{app.cycles_at(11), pooled, worker}, "second"});
  switch_at(11500, thread, pooled);
  app.park(pooled, {"entry", "wait"}, 12, 15);
  app.event(15000, {{}, pooled, {}, worker, 0, kEnd});
  run_for(thread, 8);

  const Profile profile = read_profile_file(judged());
  EXPECT_THAT(samples_of(profile), ElementsAre("2 running 0", "1 running 2", "3 running 10",
                                               "3 parked 12", "1 running 12"));
  EXPECT_EQ(profile.markers.at(0).task, TaskId{3});
  EXPECT_THAT(history("2"), ElementsAre("running 0 2.1"));
  EXPECT_THAT(history("3"), ElementsAre("running 9.5 2", "parked 11.5 3.5"));
}

TEST_F(FinishedTasks, ALateEndMakesNoSecondLife) {
  switch_at(0, pooled, thread);
  switch_at(1500, thread, pooled);
  app.park(pooled, exit, 2, 10);
  app.event(9500, {{}, pooled, {}, worker, 0, TraceEvent::Kind::kEnd});
  EXPECT_EQ(read_profile_file(judged()).tasks.size(), 2U);
  EXPECT_THAT(history("2"), ElementsAre("running 0 1.5"));
}

// A run that goes through a sink which lets go of the past. Each round is a segment, or a file.
class LettingGo : public testing::Test {
 protected:
  void begin(const Settings& settings) {
    sink = make_sink(settings, path);
    writer.emplace(*sink, FileHeader{.pid = 1, .period_ns = kMs}, UINT64_MAX, [this] {
      return Status{.cycles = Cycles{now * kMs}, .time_ns = now * kMs, .parked_unlisted = true};
    });
    writer->add(RunInfo{.command = {"app"}, .requested_hz = 1000});
    writer->add(routine);
  }
  void sample(std::uint64_t task, SampleState state, StackId stack, bool unfollowed = false) {
    const bool is_open = state != SampleState::kRunning;
    writer->advance_to(now + 1);
    writer->add_task(TaskId{task}, 0, "", std::nullopt, false);
    writer->add(
        Sample{.cycles = Cycles{now * kMs + 1},
               .round = now,
               .task = TaskId{task},
               .stack = stack,
               .worker = state == SampleState::kParked ? std::nullopt : std::optional(WorkerId{}),
               .state = state,
               .open = is_open,
               .unfollowed = unfollowed});
    ++now;
  }
  void run_task(std::uint64_t task) {
    sample(task, SampleState::kRunning, writer->add_frame({}, {1, 1}));
  }
  void finish_task(std::uint64_t task) {
    const StackId stack = writer->add_frame(writer->add_frame({}, {1, 2}), {1, 3});
    writer->add(SuspectStack{stack, {7, 0x70}});
    sample(task, SampleState::kParked, stack);
  }
  void cut(Sink::Cut kind) {
    writer->flush(kind == Sink::Cut::kFile);
    sink->cut(kind);
  }

  const SwitchRoutine routine{1, "/app", 0x10, 8, "hop", "swap", "redirected"};
  TempDir folder;
  std::string path = folder / "app.fscope";
  Round now = 0;
  std::unique_ptr<Sink> sink;
  std::optional<Writer> writer;
};

TEST_F(LettingGo, ARingKeepsWhatWasFoundBeforeItsWindow) {
  begin({.ring_bytes = 4096});
  writer->add(ModuleInfo{.id = 7, .path = "/plugin", .unloaded = 0});
  run_task(1);
  finish_task(1);
  sample(2, SampleState::kSleeping, writer->add_frame({}, {1, 4}), true);
  for (int segment = 0; segment < 200; ++segment) {
    run_task(3);
    cut(Sink::Cut::kSegment);
  }
  const std::string bytes = sink->contents();
  EXPECT_THAT(samples_of(read_profile(bytes)), Contains("1 parked 0"));

  const Profile profile = read_profile(with_verdicts(bytes));
  ASSERT_NE(profile.skipped_ns, 0U);
  EXPECT_THAT(samples_of(profile), Not(Contains(HasSubstr("parked"))));
  EXPECT_TRUE(profile.samples.front().task == TaskId{2} && profile.samples.front().unfollowed);
  EXPECT_EQ(profile.switch_routines.at(1), routine);
  EXPECT_TRUE(profile.status.parked_unlisted);
  // A verdict needs the code that the suspect returns to.
  EXPECT_TRUE(profile.modules.contains(7));
}

TEST_F(LettingGo, RolledFilesAgreeOnWhoRanOnAPooledStack) {
  begin({.roll_ns = 1000 * kMs});
  run_task(1);
  finish_task(1);
  writer->close(TaskId{1}, now);
  run_task(1);
  cut(Sink::Cut::kFile);
  // The first file gave this id to the second body.
  run_task(2);
  run_task(1);
  finish_task(1);
  cut(Sink::Cut::kFile);
  run_task(2);
  writer->close(TaskId{1}, now);
  run_task(1);
  writer->flush(true);

  std::vector<LoadedFile> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "")) {
    files.push_back(
        {entry.path(), read_profile(with_verdicts(read_recording_bytes(entry.path())))});
    EXPECT_EQ(files.back().profile.switch_routines.at(1), routine);
  }
  ASSERT_EQ(files.size(), 3U);
  const Profile whole = merge(std::move(files)).profile;
  EXPECT_THAT(samples_of(whole), ElementsAre("1 running 0", "4 running 2", "2 running 3",
                                             "4 running 4", "2 running 6", "5 running 7"));
  EXPECT_EQ(whole.status.fibers, 2U);
  EXPECT_EQ(whole.switch_routines.size(), 1U);
  EXPECT_TRUE(whole.status.parked_unlisted);
}

}  // namespace
}  // namespace fiberscope::test
