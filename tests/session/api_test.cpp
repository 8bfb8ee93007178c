// The life of a session, and what it says to bad input.
#include <fiberscope/report.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "live.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

void expect_error(fiberscope_status status, const char* message, const Body& call) {
  try {
    call();
    ADD_FAILURE() << "no error: " << message;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status);
    EXPECT_THAT(error.what(), HasSubstr(message));
  }
}

TEST(Session, NamesWhatIsWrongWithItsOptions) {
  const std::vector<std::pair<Options, const char*>> cases = {
      {{.threads = "5-2"}, "5-2"},       {{.threads = "0xfg"}, "0xfg"},
      {{.rate_hz = -1}, "rate"},         {{.rate_hz = std::nan("")}, "rate"},
      {{.max_depth = 1 << 20}, "depth"}, {{.max_bytes = 1}, "size limit"},
      {{.task_budget = 2}, "budget"},    {{.signal = SIGSEGV}, "signal"}};
  for (const auto& bad : cases) {
    expect_error(FIBERSCOPE_INVALID, bad.second, [&] { const Session session(bad.first); });
  }
}

TEST(Session, RefusesASecondAndLeavesTheFirstRunning) {
  const WorkerThread worker("busy", spin_until_set);
  Session first;
  expect_error(FIBERSCOPE_BUSY, "another session", [] { const Session second; });
  expect_error(FIBERSCOPE_INVALID, "1-", [&] { first.set_threads("1-"); });
  await_samples(first, worker, 10);
  first.stop();
  EXPECT_NO_THROW(Session().stop());
}

TEST(Session, ForgetsOnClearAndGoesOn) {
  Fiber waiter({.name = "waiter"}, Fiber::park);
  waiter.resume();
  Session session({.all_tasks = true});
  {
    const WorkerThread early("early", spin_until_set);
    await_samples(session, early, 10);
  }
  session.clear();
  const WorkerThread late("late", spin_until_set);
  await_samples(session, late, 10);
  const Seen seen = finish(session);
  EXPECT_EQ(seen.named("early").size(), 0U);
  EXPECT_EQ(seen.named("waiter").size(), 1U);

  session.clear();
  EXPECT_EQ(session.fetch().attempted(), 0U);
}

TEST(Session, CountsWhatAFullBufferLost) {
  const WorkerThread worker("busy", spin_until_set);
  Session session({.threads = "busy", .rate_hz = 5000, .max_bytes = 8192});
  await(session, [](const Profile& profile) { return profile.header.lost_attempts > 100; });
  const Seen seen = finish(session);
  EXPECT_LE(seen.profile().file_bytes, 8192U);
  EXPECT_GT(seen.size(), 0U);
  EXPECT_GT(seen.dropped(DropReason::kBufferFull), 100U);

  const TempDir folder;
  session.fetch().save(folder / "full.fscope");
  for (const char* command : {"info", "report", "timeline"}) {
    const Result result = fiberscope({command, folder / "full.fscope"});
    EXPECT_THAT(result.out, HasSubstr("size limit"));
    EXPECT_THAT(result.out,
                HasSubstr(std::to_string(seen.dropped(DropReason::kBufferFull)) + " buffer_full"));
  }
}

TEST(Session, SavesInOneStepOrKeepsWhatWasThere) {
  const TempDir folder;
  const Recording recording = Session().stop();
  expect_error(FIBERSCOPE_FAILED, "No such file", [&] { recording.save(folder / "none/a"); });
  expect_error(FIBERSCOPE_FAILED, "directory", [&] { recording.save(folder.path()); });

  write_file(folder / "a", "precious");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{16, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const fiberscope_status status =
      fiberscope_recording_save(recording.handle(), (folder / "a").c_str());
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(status, FIBERSCOPE_FAILED);
  EXPECT_EQ(read_file(folder / "a"), "precious");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);

  recording.save(folder / "a");
  EXPECT_TRUE(read_profile_file(folder / "a").finished());
}

TEST(Session, PrintsAReportInProcess) {
  const WorkerThread worker("busy", spin_until_set);
  Session session;
  await_samples(session, worker, 20);
  const Recording recording = session.stop();
  std::size_t size = 0;
  const void* bytes = fiberscope_recording_bytes(recording.handle(), &size);

  const TempDir folder;
  std::FILE* out = std::fopen((folder / "report").c_str(), "w");
  EXPECT_EQ(fiberscope_report_print(bytes, size, nullptr, out), 0);
  EXPECT_EQ(fiberscope_report_print("junk", 4, nullptr, out), -1);
  std::fclose(out);
  const std::string text = read_file(folder / "report");
  EXPECT_THAT(text, HasSubstr("spin_until_set"));
  EXPECT_THAT(text, HasSubstr(std::to_string(recording.attempted()) + " attempted"));
  EXPECT_THAT(text, HasSubstr("not a fiberscope recording"));
}

TEST(Session, AcceptsTheShorterOptionsOfAnOlderProgram) {
  fiberscope_options options{};
  options.size = offsetof(fiberscope_options, rate_hz);
  options.rate_hz = -1;
  fiberscope_session* session = nullptr;
  EXPECT_EQ(fiberscope_session_start(&options, &session), FIBERSCOPE_OK);
  fiberscope_session_free(session);
  EXPECT_EQ(fiberscope_session_stop(nullptr), FIBERSCOPE_INVALID);
}

}  // namespace
}  // namespace fiberscope::test
