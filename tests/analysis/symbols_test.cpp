// Names: how they are found, shortened and folded.
#include <filesystem>

#include "analysis/names.hpp"
#include "analysis/text.hpp"
#include "command.hpp"

namespace fiberscope::test {
namespace {

namespace fs = std::filesystem;

TEST(Names, LoseTheirNoise) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"void std::vector<int, std::allocator<int> >::push_back<int>(int&&)",
       "std::vector::push_back"},
      {"(anonymous namespace)::run[abi:cxx11](char const*) const", "run"},
      {"std::ostream& operator<< <char>(std::ostream&, Box<char> const&)", "operator<<"},
      {"Less<(1>2)>::operator()(int) const &", "Less::operator()"},
      {"Box<int>::operator unsigned int() const", "Box::operator unsigned int"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"decltype(auto) call<void (*)(int)>(void (*)(int))", "call"},
      {"main::{lambda(std::pair<int, int>)#2}::operator()(std::pair<int, int>) const",
       "main::{lambda#2}"},
      {"f()::{lambda()#1}::operator()() const::{lambda()#3}::operator()()",
       "f::{lambda#1}::{lambda#3}"},
      {"unbalanced<(", "unbalanced<("},
      {"[plt]", "[plt]"},
  };
  for (const auto& [full, brief] : cases) EXPECT_EQ(short_name(full), brief);
  EXPECT_EQ(demangle("_Z4worki.constprop.0.cold"), "work(int)");
  EXPECT_EQ(demangle("memcpy@GLIBC_2.14"), "memcpy");
}

TEST(Names, PatternsMatchWhatAReportShows) {
  const std::string name = "void std::vector<Row>::push_back(Row&&)";
  EXPECT_TRUE(FunctionPattern("vector::push").matches(name, false));
  EXPECT_TRUE(FunctionPattern("vector<Row>").matches(name, false));
  EXPECT_FALSE(FunctionPattern("Row").matches(name, false));
}

class Folding : public Reading {
 protected:
  std::string folded(const Frames& frames, const Words& flags = {"--readable"}) {
    MadeUp app;
    app.park(app.task(""), frames, 0, 1);
    const std::string line =
        output_of(Words{"export", app.save(server), "--format", "collapsed"} + flags);
    return line.substr(0, line.rfind(' '));
  }
};

TEST_F(Folding, AParkedFiberEndsInTheCallThatItsOwnCodeMade) {
  EXPECT_EQ(
      folded({"boost::context::detail::fiber_entry<R>(T)", "+std::__invoke<F>(F&&)", "user()",
              "boost::fibers::future<int>::get()", "boost::fibers::condition_variable::wait()",
              "boost::fibers::context::resume()"}),
      "user;boost::fibers::future::get");
  EXPECT_THAT(report({"--all-frames"}), HasSubstr("boost::fibers::context::resume"));
  EXPECT_EQ(folded({"user", "+boost::context::fiber::resume()", "jump_fcontext"}),
            "user;boost::context::fiber::resume");
}

TEST_F(Folding, TakesInASchedulerThatTheUserNames) {
  folded({"green::task_main", "user", "green::Socket::read", "green::switch_to_worker",
          "jump_fcontext"});
  EXPECT_EQ(rows_under("parked", report({"--plumbing", "green::"})),
            (Words{"100.0% - 1.00 ms user", "100.0% 100.0% 1.00 ms green::Socket::read"}));
}

TEST_F(Folding, ABusySchedulerStaysInView) {
  EXPECT_EQ(folded({"user", "boost::this_fiber::yield", "boost::fibers::scheduler::yield",
                    "boost::fibers::algo::work_stealing::pick_next"}),
            "user;boost::this_fiber::yield;boost::fibers::algo::work_stealing::pick_next");
}

TEST_F(Folding, LibraryHelpersGoToTheirCallers) {
  EXPECT_EQ(
      folded({"user", "+std::sort", "+std::__sort", "std::__introsort_loop", "+std::__partition"}),
      "user;std::sort;std::__introsort_loop");
  EXPECT_EQ(folded({"user", "pthread_cond_wait", "__futex_abstimed_wait_common"}),
            "user;pthread_cond_wait");
}

TEST_F(Folding, LeavesSomethingOfAStackThatIsAllPlumbing) {
  EXPECT_EQ(folded({"make_fcontext"}), "make_fcontext");
  EXPECT_EQ(folded({}), "[no frames]");
}

class Symbols : public testing::Test {
 protected:
  void install(const std::string& build) {
    fs::remove(program);
    fs::copy_file(built(build), program);
  }
  static void objcopy(const Words& arguments) {
    const Result result = run(Words{OBJCOPY} + arguments);
    ASSERT_EQ(result.status, 0) << result;
  }
  void keep_debug_file(const std::string& build, const std::string& name) {
    fs::create_directories(fs::path(folder / name).parent_path());
    objcopy({"--only-keep-debug", built(build), folder / name});
  }
  void record() { output_of({"record", "-o", recording, "--", program}); }
  void record_stripped(const std::string& build, const Words& flags = {}) {
    objcopy(flags + Words{"--strip-all", built(build), program});
    record();
  }
  // As if the program had been killed together with `record`, which adds the names last.
  void cut_off_names() {
    const std::string bytes = read_file(recording);
    std::size_t end = kHeaderBytes;
    while (!read_profile(bytes.substr(0, end)).status.finished) {
      end += kChunkOverhead + chunk_payload(std::string_view(bytes).substr(end)).value().size();
    }
    write_file(recording, bytes.substr(0, end));
  }
  std::string report(const Words& flags = {}) {
    return output_of(Words{"report", recording, "--flat"} + flags);
  }

  static void expect_named(const std::string& text) {
    EXPECT_THAT(text, HasSubstr("spin_as_recorded  spinner.c:11"));
    EXPECT_THAT(text, HasSubstr("inlined_step  spinner.c:7 (inlined)"));
    EXPECT_THAT(text, Not(HasSubstr("no names")));
  }
  static void expect_nameless(const std::string& text, const std::string& reason) {
    EXPECT_THAT(text, HasSubstr(" app+0x"));
    EXPECT_THAT(text, HasSubstr(reason));
    EXPECT_THAT(text, Not(HasSubstr("spin_as_")));
  }

  TempDir folder;
  std::string program = folder / "app";
  std::string recording = folder / "app.fscope";
};

TEST_F(Symbols, OutliveTheirBinary) {
  install("spinner");
  record();
  install("spinner-rebuilt");
  expect_named(report());
  expect_named(report({"--debug-dir", folder.path()}));
  fs::remove(program);
  expect_named(report());
}

TEST_F(Symbols, AreNotTakenFromARebuiltBinary) {
  install("spinner");
  record();
  cut_off_names();
  expect_named(report());
  install("spinner-rebuilt");
  expect_nameless(report(), "it has changed since the recording");
  keep_debug_file("spinner", "debug/app.debug");
  expect_named(report({"--debug-dir", folder / "debug"}));
}

TEST_F(Symbols, WithoutABuildIdNeedTheSameModificationTime) {
  install("spinner-no-id");
  record();
  cut_off_names();
  expect_named(report());
  fs::last_write_time(program, fs::last_write_time(program) + std::chrono::seconds(1));
  expect_nameless(report(), "it has changed since the recording");
}

TEST_F(Symbols, OfAStrippedBinaryAreFoundByBuildId) {
  record_stripped("spinner");
  expect_nameless(report(), "it is stripped");
  const std::string id = to_hex(read_profile_file(recording).modules.begin()->second.build_id);
  const std::string name = "debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  keep_debug_file("spinner-rebuilt", name);
  expect_nameless(report({"--debug-dir", folder / "debug"}), name + " is from another build");
  keep_debug_file("spinner", name);
  fs::remove(program);
  expect_named(report({"--debug-dir", folder / "debug"}));
}

TEST_F(Symbols, OfAStrippedBinaryAreFoundByDebugLink) {
  const std::string name = ".debug/linked.dbg";
  keep_debug_file("spinner-no-id", name);
  record_stripped("spinner-no-id", {"--add-gnu-debuglink=" + folder / name});
  expect_named(report());
  cut_off_names();
  keep_debug_file("spinner-rebuilt", name);
  expect_nameless(report(), name + " is from another build");
}

TEST_F(Symbols, ADamagedDebugFileIsPassedOver) {
  record_stripped("spinner");
  keep_debug_file("spinner", "app.debug");
  const std::string bytes = read_file(folder / "app.debug");
  write_file(folder / "app.debug", bytes.substr(0, bytes.size() / 2));
  expect_nameless(report(), "no names for");
}

TEST_F(Symbols, AreReadFromSplitDwarf) {
  install("spinner-split");
  record();
  expect_named(report());
}

TEST_F(Symbols, TellInlinedLambdasApart) {
  install("two-lambdas");
  record();
  EXPECT_THAT(report(), HasSubstr("main::{lambda#1}  lambdas.cpp:10"));
  EXPECT_THAT(report(), HasSubstr("main::{lambda#2}  lambdas.cpp:13"));
}

}  // namespace
}  // namespace fiberscope::test
