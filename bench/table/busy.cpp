// The rows about a busy server. Their programs are those of tests/busy.
#include "busy.hpp"

#include <fmt/format.h>

#include "busy/figures.hpp"
#include "measure.hpp"

namespace bench {
namespace {

using fiberscope::DropReason;
using fiberscope::test::figures_in;
using fiberscope::test::Seen;

constexpr int kRuns = 3;

Words shares(const std::string& scenario, int number) {
  return {built("busy-shares"), scenario, std::to_string(number)};
}

// judge(what the program printed, its recording) gives one run's figures.
Runs judged(const Words& flags, const Words& program,
            const std::function<Figures(const Figures&, const Seen&)>& judge, int runs = kRuns) {
  const Rival rival = [&] {
    const auto [result, seen] = fiberscope::test::record(flags, program);
    return judge(figures_in(result.out), seen);
  };
  return interleave(runs, {{"only", rival}})["only"];
}

Figures judge_crowd(const Figures& awake_ms, const Seen& seen) {
  // A thread that is awake for less has too few ticks for a share to mean anything.
  constexpr double kLeastMs = 100;
  double worst = 0;
  double truth = 0;
  double billed = 0;
  for (const auto& [worker, ms] : awake_ms) {
    const double running = running_ms(seen, static_cast<std::uint32_t>(std::stoi(worker)));
    if (ms >= kLeastMs) worst = std::max(worst, 100 * std::abs(running - ms) / ms);
    truth += ms;
    billed += running;
  }
  return {{"dropped", dropped_percent(seen)},
          {"worst", worst},
          {"sum", 100 * std::abs(billed - truth) / truth}};
}

}  // namespace

void shares_of_calls() {
  const auto judge = [](const Figures& printed, const Seen& seen) -> Figures {
    return {{"error", std::abs(100 * seen.through("in_kernel").ticks() / seen.ticks() -
                               printed.at("percent"))}};
  };
  for (const std::string kind : {"wrapped", "raw"}) {
    for (const int every_us : {3, 10, 40}) {
      print_value(fmt::format("Error in the share of a {} call made every {} µs", kind, every_us),
                  judged({}, shares("calls_" + kind, every_us), judge)["error"], " points",
                  at_most(5));
    }
  }
}

void calls_cut_short() {
  const auto printed = [](const Figures& figures, const Seen&) { return figures; };
  print_value("Calls cut short, of 100,000 of each of 21 kinds",
              judged({}, {built("busy-calls"), "100000"}, printed, 1)["all"], "", at_most(0));
}

void saturation() {
  for (const auto& [load, program] :
       {std::pair("8 busy threads", shares("busy_threads", 8)),
        std::pair("64 busy threads", shares("busy_threads", 64)),
        std::pair("1 busy and 400 napping", shares("napping_threads", 400))}) {
    const Runs runs = judged({"--all-tasks"}, program, judge_crowd);
    print_value(fmt::format("Time dropped with {}", load), runs["dropped"], "%", at_most(2));
    print_value("Error in running time, of the worst thread", runs["worst"], "%", at_most(5));
    print_value("The same, of all together", runs["sum"], "%", at_most(5));
  }
  const auto lost = [](const Figures&, const Seen& seen) -> Figures {
    const auto attempted = static_cast<double>(seen.profile().counts.attempted);
    return {{"lost",
             100 * static_cast<double>(seen.dropped(DropReason::kResumedDuringWalk)) / attempted}};
  };
  print_value("Samples lost as `resumed_during_walk`, with 8 tasks that only yield",
              judged({"--all-tasks"}, shares("quick_switches", 8), lost)["lost"], "%", at_most(2));
}

void listener_time() {
  const auto judge = [](const Figures&, const Seen& seen) -> Figures {
    const fiberscope::Status& status = seen.profile().status;
    return {{"cpu", 100 * static_cast<double>(status.listener_cpu_ns) /
                        static_cast<double>(status.time_ns)}};
  };
  const Words busy = shares("busy_threads", 1);
  print_value("Listener CPU, in a program that sleeps for 5 s",
              judged({}, shares("sleeps", 5000), judge)["cpu"], "%", at_most(0.5));
  print_value("Listener CPU with one busy worker", judged({}, busy, judge)["cpu"], "%", at_most(3));
  print_value("The same with `--all-tasks`", judged({"--all-tasks"}, busy, judge)["cpu"], "%",
              at_most(3));
  print_value("The same with `--capture timer`", judged({"--capture", "timer"}, busy, judge)["cpu"],
              "%");
}

void stack_of_adapters() {
  const Words program = {built("busy-confined"), "has_small_stacks"};
  const Figures alone = command(program)();
  const Runs runs = judged(
      {}, program,
      [&](const Figures& used, const Seen&) -> Figures {
        return {{"ucontext", used.at("ucontext") - alone.at("ucontext")},
                {"own", used.at("own_routine") - alone.at("own_routine")}};
      },
      1);
  print_value("Stack that the adapter takes of a small ucontext", runs["ucontext"], " B",
              at_most(256));
  print_value("The same for a redirected routine", runs["own"], " B", at_most(256));
}

}  // namespace bench
