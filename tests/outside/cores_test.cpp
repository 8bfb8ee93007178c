// `tasks CORE`, on the kernel's core files and on gcore's.
#include <fstream>
#include <random>

#include "outside.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

constexpr const char* kNoCore = "this system keeps its core files elsewhere, or none";

TEST(Core, OfGcoreListsWhatTheLiveProcessDoes) {
  for (const char* mechanism : {"pushing", "libc-jumps", "ucontext"}) {
    const Subject subject(churn(mechanism, "thread"));
    const Json tasks = listing({subject.gcore()});
    expect_churn(tasks, 1);
    EXPECT_EQ(count_tasks(tasks, "sleeping", ""), 2) << tasks;
    EXPECT_FALSE(tasks.contains("crashed"));
  }
}

TEST(Core, ShowsTheTaskThatCrashed) {
  for (const auto& [ending, leaf] :
       {std::pair("crash", "end_in_task"), {"overflow", "overflow"}, {"null", "0x0"}}) {
    Subject subject(churn("records", ending));
    const std::string core = subject.kernel_core();
    if (core.empty()) GTEST_SKIP() << kNoCore;
    const Json tasks = listing({core});
    expect_churn(tasks, 1);
    EXPECT_EQ(tasks["crashed"]["signal"], SIGSEGV);
    EXPECT_EQ(tasks["crashed"]["stack"][0], leaf);
    EXPECT_NE(tasks["crashed"]["task"], 0) << ending;
    EXPECT_EQ(frames_in(tasks["crashed"], "end_in_task"), leaf == std::string("overflow") ? 0 : 1);
    EXPECT_THAT(fiberscope({"tasks", core}).out, HasSubstr("Crashed with SIGSEGV: task"));
  }
}

TEST(Core, BlamesNoTaskForASignalFromOutside) {
  Subject subject(churn("pushing", "block"));
  subject.signal(SIGABRT);
  const std::string core = subject.kernel_core();
  if (core.empty()) GTEST_SKIP() << kNoCore;
  const Json tasks = listing({core});
  expect_churn(tasks, 1);
  EXPECT_FALSE(tasks.contains("crashed")) << tasks;
}

TEST(Core, OfAPreparedProgramHasItsNamesWaitsAndDeadlock) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer's memory would fill the core file";
  const Subject subject({built("fiberscope"), "run", "--", built("outside-prepared")});
  const auto summary = [](const Json& tasks) {
    std::map<std::string, int> waiting;
    for (const Json& group : tasks["groups"]) {
      if (group["state"] != "parked" || !group.contains("wait_reason")) continue;
      for (const auto& [name, count] : group["names"].items()) {
        waiting[name + " " + group["wait_reason"].dump() + group["stack"].dump()] +=
            count.get<int>();
      }
    }
    return waiting;
  };
  Json live = listing({"--pid", subject.pid()});
  while (live["deadlocks"].empty()) live = listing({"--pid", subject.pid()});
  const Json tasks = listing({subject.gcore()});
  EXPECT_EQ(tasks["deadlocks"], live["deadlocks"]);
  EXPECT_EQ(summary(tasks), summary(live));
  EXPECT_GE(count_tasks(tasks, "parked", ""), 202);
}

// The program and its libraries ran from a folder that is gone.
class ForeignCore : public testing::Test {
 protected:
  ForeignCore() {
    const TempDir there;
    run({"sh", "-c", R"(cp "$1" "$0/server"; cp $(ldd "$1" | grep -o '/[^ ]*/libc.so[^ ]*') "$0")",
         there.path(), built("outside-churn")});
    const Subject subject(Words{"env", "LD_LIBRARY_PATH=" + there.path()} +
                          churn("ucontext", "block", 1, there / "server"));
    std::filesystem::rename(subject.gcore(), core_);
    std::filesystem::create_directories(sysroot_ + there.path());
    std::filesystem::copy(there.path(), sysroot_ + there.path());
  }

  const TempDir folder_;
  const std::string core_ = folder_ / "a core";
  const std::string sysroot_ = folder_ / "root";
};

TEST_F(ForeignCore, IsReadWithACopyOfItsMachinesFiles) {
  expect_churn(listing({core_, "--sysroot", sysroot_}), 1);
  expect_churn(listing({core_, "--sysroot", sysroot_ + "/", "--exe", built("outside-churn")}), 1);
}

TEST_F(ForeignCore, AsksForItsProgramAndRefusesAnotherBuild) {
  expect_refusal(fiberscope({"tasks", core_}), {"/server", "--exe", "--sysroot"});
  expect_refusal(fiberscope({"tasks", core_, "--exe", built("outside-churn-static")}),
                 {"another build", "build id"});
}

TEST_F(ForeignCore, SaysThatALibraryIsMissing) {
  const Json tasks = listing({core_, "--exe", built("outside-churn")});
  EXPECT_EQ(tasks["complete"], false);
  EXPECT_THAT(tasks["warnings"].dump(), HasSubstr("--sysroot"));
}

TEST(Core, ThatIsCutOffListsWhatCanBeRead) {
  Subject subject(churn("pushing", "crash"));
  const std::string core = subject.kernel_core();
  if (core.empty()) GTEST_SKIP() << kNoCore;
  std::filesystem::resize_file(core, std::filesystem::file_size(core) / 2);
  const Json tasks = listing({core});
  EXPECT_GT(count_tasks(tasks, "parked", "wait_forever"), 10) << tasks;
  EXPECT_LT(count_tasks(tasks, "parked", "wait_forever"), 60);
  EXPECT_EQ(count_tasks(tasks, "parked", "pass_by"), 0) << tasks;
  EXPECT_EQ(tasks["complete"], false);
  EXPECT_THAT(tasks["warnings"].dump(), HasSubstr("cut off"));
  for (const std::uintmax_t size : {300U, 20U}) {
    std::filesystem::resize_file(core, size);
    expect_refusal(fiberscope({"tasks", core}), {"cut off"});
  }
}

TEST(Core, ThatIsDamagedIsListedOrRefused) {
  Subject subject(churn("pushing", "crash"));
  const std::string core = subject.kernel_core();
  if (core.empty()) GTEST_SKIP() << kNoCore;
  std::fstream file(core, std::ios::in | std::ios::out | std::ios::binary);
  std::string head(24 << 10, '\0');  // The segments' headers, and the notes.
  file.read(head.data(), std::ssize(head));
  std::mt19937 random(1);
  int listed = 0;
  for (int trial = 0; trial < 25; ++trial) {
    std::string damaged = head;
    for (int count = 0; count < 60; ++count) {
      damaged[64 + random() % (head.size() - 64)] = static_cast<char>(random());
    }
    file.seekp(0).write(damaged.data(), std::ssize(damaged)).flush();
    const Result result = fiberscope({"tasks", core});
    if (result.status != 0) expect_refusal(result, {});
    listed += result.status == 0 ? 1 : 0;
  }
  EXPECT_GT(listed, 0);
}

TEST(Core, IsToldFromOtherFilesAndNeverOverwritten) {
  const Subject subject(churn("pushing", "sleep"));
  const std::string core = subject.gcore();
  expect_refusal(fiberscope({"tasks", built("outside-churn")}), {"is a program", "--exe"});
  expect_refusal(fiberscope({"tasks", core, "-o", core}), {"the core file itself"});
  expect_churn(listing({core}), 0);
  ASSERT_EQ(run({"env", "gzip", "-1", core}).status, 0);
  expect_refusal(fiberscope({"tasks", core + ".gz"}), {"gzip -d"});
}

}  // namespace
}  // namespace fiberscope::test
