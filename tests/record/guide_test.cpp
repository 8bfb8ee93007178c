// The three faults of docs/guide.md, each found from the command's output alone.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/process.hpp"

namespace fiberscope::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Guide : public testing::Test {
 protected:
  static Words server(const char* fault) {
    return {"--", built("example-server"), "--fault", fault};
  }

  static json ask(const Words& arguments) {
    const Result result = fiberscope(arguments + Words{"--json"});
    EXPECT_EQ(result.status, 0) << result;
    return json::parse(result.out);
  }

  const TempDir folder_;
  const std::string file_ = folder_ / "server.fscope";
};

TEST_F(Guide, ADeadlockOfTwoTasksAmongAHundredThousand) {
  Process process(Words{built("fiberscope"), "run"} + server("deadlock") +
                  Words{"--seconds", "100"});
  process.await_output("planted");
  const json tasks = ask({"tasks", "--pid", std::to_string(process.pid())});

  ASSERT_EQ(tasks["deadlocks"].size(), 1U);
  Words names;
  for (const json& member : tasks["deadlocks"][0]) {
    names.push_back(member["task_name"]);
    EXPECT_THAT(member["stack"].dump(), HasSubstr("transfer"));
  }
  EXPECT_THAT(names, testing::UnorderedElementsAre("deposit", "withdraw"));
  EXPECT_EQ(tasks["groups"].back()["count"], 100'000);
}

// On a busy machine other turns are held up too, but for want of a core.
TEST_F(Guide, AHandlerThatBlocksItsWorker) {
  ASSERT_EQ(fiberscope(Words{"record", "-o", file_} + server("blocking")).status, 0);
  const json stalls = ask({"stalls", file_})["stalls"];
  std::map<std::string, std::uint64_t> blocked_ns;
  for (const json& stall : stalls) {
    if (stall["cause"] != "blocked") continue;
    const bool in_log = stall["stack"].dump().find("rotate_log") != std::string::npos;
    blocked_ns[in_log ? stall["task_name"].get<std::string>() + " on " + stall["worker"].dump()
                      : "others"] += stall["duration_ns"].get<std::uint64_t>();
  }
  EXPECT_GE(blocked_ns["connection on 1"], 50'000'000U) << stalls.dump();
  EXPECT_LT(blocked_ns["others"], blocked_ns["connection on 1"]) << stalls.dump();
}

TEST_F(Guide, ALatencySpikeFromACrowdedRunQueue) {
  ASSERT_EQ(fiberscope(Words{"record", "--trace", "-o", file_} + server("crowd")).status, 0);
  const json worst = ask({"trace", file_, "--tasks", "connection"})["task"]["worst_delay"];
  EXPECT_GE(worst["duration_ns"], 40'000'000) << worst.dump();
  EXPECT_EQ(worst["ran_meanwhile"][0]["name"], "thumbnail") << worst.dump();
}

}  // namespace
}  // namespace fiberscope::test
