// Starts programs that have no fiberscope in them, and reads what `fiberscope tasks` says of them.
#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/seen.hpp"

namespace fiberscope::test {

using Json = nlohmann::json;
using testing::HasSubstr;

// It runs in a folder of its own, where the kernel may leave its core file.
class Subject {
 public:
  explicit Subject(const Words& command, const std::string& ready = "ready")
      : process_(
            Words{"sh", "-c", R"(cd "$0" && ulimit -c $(ulimit -Hc) && exec "$@")", folder.path()} +
            command) {
    process_.await_output(ready);
  }

  [[nodiscard]] std::string pid() const { return std::to_string(process_.pid()); }
  void signal(int number) const { kill(process_.pid(), number); }

  // The "name number" lines of outside-host.
  std::map<std::string, double> finish() {
    signal(SIGUSR1);
    const Result result = process_.wait();
    EXPECT_EQ(result.status, 0) << result;
    std::map<std::string, double> figures;
    std::istringstream lines(result.out.substr(result.out.find('\n')));
    for (std::string name; lines >> name;) lines >> figures[name];
    return figures;
  }

  // Waits for it to die. Empty if the system keeps its core files elsewhere, or none.
  std::string kernel_core() {
    process_.wait();
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      if (file.path().filename().string().starts_with("core")) return file.path();
    }
    return "";
  }

  [[nodiscard]] std::string gcore() const {
    const Result result = run({"env", "gcore", "-o", folder / "gcore", pid()});
    EXPECT_EQ(result.status, 0) << result;
    return folder / ("gcore." + pid());
  }

  const TempDir folder;

 private:
  Process process_;
};

inline Words churn(const std::string& mechanism, const std::string& ending, int seed = 1,
                   const std::string& program = built("outside-churn")) {
  return {program, mechanism, std::to_string(seed), ending};
}

inline Words fiberscope_without(const Words& calls) {
  return Words{built("outside-forbid")} + calls + Words{"--", built("fiberscope")};
}

inline Json listing(const Words& source, const Words& command = {built("fiberscope")}) {
  const Result result = run(command + Words{"tasks", "--json"} + source);
  if (result.status != 0) throw std::runtime_error(result.err);
  return Json::parse(result.out);
}

inline int frames_in(const Json& group, const std::string& function) {
  return static_cast<int>(std::ranges::count(group["stack"].get<Words>(), function));
}

// An empty `state` or `function` stands for any.
inline int count_tasks(const Json& tasks, const std::string& state, const std::string& function) {
  int count = 0;
  for (const Json& group : tasks["groups"]) {
    if ((state.empty() || group["state"] == state) &&
        (function.empty() || frames_in(group, function) != 0)) {
      count += group["count"].get<int>();
    }
  }
  return count;
}

// That churn.c's 60 tasks are listed where they wait, and `others` besides, and no stale stack.
inline void expect_churn(const Json& tasks, int others) {
  std::map<int, int> by_depth;
  for (const Json& group : tasks["groups"]) {
    if (group["state"] != "parked" || frames_in(group, "wait_forever") == 0) continue;
    by_depth[frames_in(group, "descend")] += group["count"].get<int>();
    EXPECT_EQ(frames_in(group, "pass_by"), 0) << group;
  }
  EXPECT_EQ(by_depth, (std::map<int, int>{{1, 12}, {2, 12}, {3, 12}, {4, 12}, {5, 12}})) << tasks;
  EXPECT_EQ(count_tasks(tasks, "parked", ""), 60 + others) << tasks;
  EXPECT_EQ(tasks["in_doubt"], 0) << tasks;
}

// A failure with one line, which has all of these in it.
inline void expect_refusal(const Result& result, const Words& pieces) {
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result;
  for (const std::string& piece : pieces) EXPECT_THAT(result.err, HasSubstr(piece));
}

}  // namespace fiberscope::test
