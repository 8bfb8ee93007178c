// The first screen of `report` names a planted fault, with its line and a command that works.
#include <thread>

#include "kinds.hpp"

namespace fiberscope::test {
namespace {

using testing::Not;

// Runs each line that begins with "more:" in a shell, and returns all that they print.
std::string follow_advice(const std::string& screen) {
  std::istringstream lines(screen);
  std::string printed;
  for (std::string line; std::getline(lines, line);) {
    const std::string start = "  more: fiberscope";
    if (!line.starts_with(start)) continue;
    const Result result =
        run({"sh", "-c", "\"$0\"" + line.substr(start.size()), built("fiberscope")});
    EXPECT_EQ(result.status, 0) << line << result;
    printed += result.out;
  }
  return printed;
}

void expect_finding(const std::string& report, const std::string& title, const std::string& line) {
  const std::string screen = first_screen(report);
  const std::size_t start = screen.find("\n" + title);
  ASSERT_NE(start, std::string::npos) << screen;
  const std::string finding = screen.substr(start, screen.find("\n\n", start) - start);
  EXPECT_THAT(finding, HasSubstr(line));
  EXPECT_THAT(follow_advice(finding), HasSubstr(line));
  EXPECT_THAT(follow_advice(screen), Not(HasSubstr("No sample passes")));
}

TEST(FirstScreen, NamesASlowKindOfRequestOnAsio) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({"--all-tasks"}, {built("kinds-asio")});
  const std::string report = recording.text({"report"});
  expect_finding(report, "Slow kind: get_stock takes", line_of("asio_server.cpp", "the slow wait"));
  EXPECT_THAT(first_screen(report), testing::ContainsRegex("Running, by kind.*%  get_status "));
  // Not of all samples, since one that has nothing but plumbing is shown whole.
  const Words waits = {"report", "--tasks=get_stock", "--states=parked"};
  EXPECT_THAT(recording.text(waits), Not(HasSubstr("asio::detail")));
  EXPECT_THAT(recording.text(waits + Words{"--all-frames"}), HasSubstr("asio::detail"));
}

TEST(FirstScreen, NamesABlockingCall) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({}, {built("kinds-requests"), "block"});
  expect_finding(recording.text({"report"}), "Blocking call: write_audit_record",
                 line_of("requests.cpp", "the blocking call"));
}

TEST(FirstScreen, NamesALeakOfTasks) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({"--all-tasks"}, {built("kinds-requests"), "leak"});
  for (const char* command : {"report", "tasks"}) {
    expect_finding(recording.text({command}),
                   "Tasks pile up: ", line_of("requests.cpp", "the leak"));
  }
}

TEST(FirstScreen, NamesADeadlock) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  EndlessRun ring({built("kinds-locks"), "ring"}, std::chrono::milliseconds(700));
  const std::string path = ring.end_with(SIGINT);
  for (const char* task : {"deposit", "withdraw", "audit"}) {
    expect_finding(fiberscope({"report", path}).out, "Deadlock of 3 tasks",
                   line_of("locks.cpp", task));
  }
}

TEST(FirstScreen, NamesABlockingCallInOneMoment) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Subject subject(churn("pushing", "block"));
  expect_finding(fiberscope({"tasks", "--pid", subject.pid()}).out,
                 "Blocking call: ", "end_in_task  churn.c:");
}

TEST(FirstScreen, OfAHealthyProgramHasOnlyWhereItsTimeGoes) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording recording({"--all-tasks"}, {built("kinds-requests"), "healthy"});
  const std::string screen = first_screen(recording.text({"report"}));
  for (const char* title : {"Deadlock", "Blocking call", "pile up", "Slow kind"}) {
    EXPECT_THAT(screen, Not(HasSubstr(title)));
  }
  EXPECT_THAT(screen,
              testing::ContainsRegex("session +parked on sleep in await_reply  requests.cpp:"));
  EXPECT_THAT(recording.text({"report", "--flat"}), Not(HasSubstr("Waiting")));
}

}  // namespace
}  // namespace fiberscope::test
