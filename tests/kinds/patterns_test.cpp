// The built-in patterns, and a user's own.
#include "analysis/patterns.hpp"

#include "kinds.hpp"

namespace fiberscope::test {
namespace {

TEST(Patterns, KnowCurrentLibraries) {
  for (const char* name :
       {"boost::asio::detail::spawned_fiber_thread::entry_point::operator()",
        "asio::detail::spawn_entry_point::call", "folly::fibers::Fiber::fiberFunc",
        "asio_prefer_fn::impl::operator()", "boost_asio_query_fn::impl::operator()",
        "folly::tryEmplaceWith", "folly::detail::function::call_",
        "std::move_only_function::operator()"}) {
    EXPECT_EQ(traits_of(name).role, Role::kPlumbing) << name;
  }
  for (const char* name :
       {"__syscall_cancel_arch", "__internal_syscall_cancel", "__syscall_cancel"}) {
    EXPECT_EQ(traits_of(name).role, Role::kInternal) << name;
  }
  EXPECT_EQ(traits_of("std::__cxx11::basic_string::append").role, Role::kLibrary);
  EXPECT_EQ(traits_of("std::__cxx11::basic_string::_M_append").role, Role::kHelper);
  // A name that any program may have is known only in its runtime's module.
  EXPECT_EQ(traits_at(traits_of("fiber_loop"), "fiber_loop", "tarantool", "").role,
            Role::kPlumbing);
  EXPECT_EQ(traits_at(traits_of("fiber_loop"), "fiber_loop", "server", "").role, Role::kPlain);
}

class OwnPatterns : public testing::Test {
 protected:
  OwnPatterns() { listing({"--pid", subject_.pid(), "-o", moment_}); }

  Result with(const std::string& patterns) {
    write_file(file_, patterns);
    return fiberscope({"tasks", moment_, "--patterns", file_});
  }

  const Subject subject_{churn("pushing", "sleep")};
  const std::string moment_ = subject_.folder / "moment";
  const std::string file_ = subject_.folder / "patterns.txt";
};

TEST_F(OwnPatterns, FoldFramesMoveKindsAndNameWaitsHoweverTheFileWasSaved) {
  const Words lines = {"# Ours", "st*_task",    "task_main", "outside-churn!switch_*",
                       "",       "[scheduler]", "yield",     "[wait a turn]",
                       "yield"};
  const auto joined = [&](const std::string& before, const std::string& after) {
    std::string text;
    for (const std::string& line : lines) text.append(before).append(line).append(after);
    return text;
  };
  const Result clean = with(joined("", "\n"));
  EXPECT_THAT(clean.out,
              testing::ContainsRegex("60  stay +parked on a turn in wait_forever  churn.c:"));
  EXPECT_THAT(clean.out, testing::Not(HasSubstr("switch_between")));
  EXPECT_THAT(fiberscope({"tasks", moment_}).out, HasSubstr("switch_between"));
  std::string unfinished = joined("", "\n");
  unfinished.pop_back();
  for (const std::string& text : {"\xef\xbb\xbf" + joined("", "\r\n"), joined("", "\r"),
                                  joined(" \t", "  \n\n"), joined("", "  # why\n"), unfinished}) {
    EXPECT_EQ(with(text).out, clean.out) << text;
  }
}

TEST_F(OwnPatterns, ThatCannotBeReadAreRefusedWithTheCause) {
  using namespace std::string_literals;
  EXPECT_THAT(with("a\n[plumber]\n").err, HasSubstr("line 2: [plumber] is not a section"));
  EXPECT_THAT(with("\xff\xfey\0i\0"s).err, HasSubstr("UTF-16"));
  EXPECT_THAT(fiberscope({"tasks", moment_, "--patterns", file_ + "s"}).err,
              HasSubstr("No such file"));
  EXPECT_THAT(fiberscope({"tasks", moment_, "--patterns", subject_.folder.path()}).err,
              HasSubstr("directory"));
}

}  // namespace
}  // namespace fiberscope::test
