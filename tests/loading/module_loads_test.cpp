// When the preload library hears of a module, against the order in which constructors really run.
#include <gmock/gmock.h>

#include <filesystem>

#include "support/process.hpp"

namespace fiberscope::test {
namespace {

// The names are found along the program's RUNPATH, which a wrapper of dlopen would lose.
std::string log_of(const Words& steps, const std::string& also_preloaded = "") {
  const Result result = run(Words{built("opener")} + steps,
                            {"LD_PRELOAD=" + built_library("libload-log.so") + also_preloaded});
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

const std::string kStartUp = "startup libloud-linked.so\nconstructed linked\n";

TEST(ModuleLoads, EachIsNoticedOnceAndBeforeAnyOfItsLoadIsConstructed) {
  EXPECT_EQ(log_of({"libloud-top.so", "libloud-top.so", "libloud-needed.so", "missing.so"}),
            kStartUp +
                "opened libloud-top.so\nopened libloud-needed.so\n"
                "constructed needed\nconstructed top\n");
}

TEST(ModuleLoads, OneThatIsLoadedAgainIsNoticedAgain) {
  const std::string once = "opened libloud-needed.so\nconstructed needed\n";
  EXPECT_EQ(log_of({"libloud-needed.so", "close", "libloud-needed.so"}), kStartUp + once + once);

  const std::string first = log_of({"libloud-top.so"});
  const std::string again = log_of({"libloud-top.so", "close", "libloud-top.so"});
  EXPECT_THAT(again.substr(first.size()),
              testing::AnyOf(first.substr(kStartUp.size()),
                             once + "opened libloud-top.so\nconstructed top\n"));
}

TEST(ModuleLoads, OneWithNoStartUpCodeIsNoticedWithTheNext) {
  EXPECT_EQ(log_of({"libloud-bare.so", "libloud-needed.so"}),
            kStartUp +
                "constructed bare\nopened libloud-bare.so\n"
                "opened libloud-needed.so\nconstructed needed\n");
}

TEST(ModuleLoads, AnotherLibrarysHookIsStillCalled) {
  EXPECT_EQ(log_of({"libloud-hook.so", "libloud-needed.so"}),
            kStartUp +
                "opened libloud-hook.so\nhook\nconstructed hook\n"
                "opened libloud-needed.so\nconstructed needed\n");
  EXPECT_THAT(log_of({"libloud-needed.so"}, ":" + built_library("libloud-hook.so")),
              testing::EndsWith("opened libloud-needed.so\nhook\nconstructed needed\n"));
}

TEST(ModuleLoads, AProgramBuiltForGprofStillWritesItsProfile) {
  const TempDir folder;
  const Result result = fiberscope({"record", "-o", folder / "p.fscope", "--", "env", "-C",
                                    folder.path(), built("opener-gprof"), "libloud-needed.so"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_TRUE(std::filesystem::exists(folder / "gmon.out"));
}

}  // namespace
}  // namespace fiberscope::test
