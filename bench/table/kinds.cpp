#include "kinds.hpp"

#include <tuple>

#include "base/environment.hpp"
#include "measure.hpp"

namespace bench {
namespace {

// Runs one rival for this build's command, and one for the baseline's.
void compare(const std::string& work, const std::function<Rival(const std::string&)>& with_command,
             const std::string& figure, const std::string& unit, Target target) {
  constexpr int kPairs = 15;
  const std::string baseline(fiberscope::environment_variable("FIBERSCOPE_BASELINE"));
  auto runs =
      interleave(kPairs, {{"now", with_command(built("fiberscope"))},
                          {"before", !baseline.empty() ? with_command(baseline) : Rival()}});
  print_ratio(work, runs["now"][figure], "without kinds", runs["before"][figure], unit, target);
}

}  // namespace

void cost_of_kinds() {
  const fiberscope::test::TempDir folder;
  const std::string file = folder / "run.fscope";
  for (const auto& [work, flag, name, target] :
       {std::tuple("A followed switch, with `--all-tasks`", "--all-tasks", "fiber_yield",
                   at_most(1.05)),
        std::tuple("The same with `--trace`", "--trace", "fiber_yield", at_most(1.05)),
        std::tuple("A fiber that yields once and ends, with `--all-tasks`", "--all-tasks",
                   "fiber_life", at_most(1.05)),
        std::tuple("A steady stream of those with `--trace`", "--trace", "fiber_life",
                   at_most(1.05))}) {
    const Words arguments = {"record", "-o", file, flag, "--", built("bench-followed")};
    const std::string benchmark = name;
    compare(
        work, [&](const std::string& ours) { return micro(Words{ours} + arguments, benchmark); },
        "ns", " ns", target);
  }
  for (const auto& [work, name] : {std::pair("`report` on 1,000,000 samples of named tasks", "job"),
                                   std::pair("The same with no names", "")}) {
    command({built("bench-make-samples"), "1000000", file, name})();
    compare(
        work,
        [&](const std::string& ours) {
          return command({ours, "report", file});
        },
        "seconds", " s", at_most(1.2));
  }
}

}  // namespace bench
