// Prints the table of docs/performance.md. Arguments choose groups of rows.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <thread>

#include "busy.hpp"
#include "kinds.hpp"
#include "measure.hpp"
#include "outside.hpp"
#include "recording/profile.hpp"
#include "serve.hpp"

namespace bench {
namespace {

constexpr int kRepeats = 7;
const fiberscope::test::TempDir kFolder;
const std::string kFile = kFolder / "run.fscope";

Words record(const Words& flags, const Words& program) {
  return Words{built("fiberscope"), "record", "-o", kFile} + flags + Words{"--"} + program;
}

// Adds what the recording says of itself.
Rival recorded(const Words& flags, const Words& program) {
  return [run = command(record(flags, program))] {
    Figures figures = run();
    const fiberscope::Profile profile = fiberscope::read_profile_file(kFile);
    const auto samples = static_cast<double>(profile.counts.recorded);
    figures["achieved_percent"] = 100 * samples / static_cast<double>(profile.status.rounds);
    figures["file_bytes"] = static_cast<double>(profile.file_bytes);
    figures["bytes_per_sample"] = figures["file_bytes"] / samples;
    return figures;
  };
}

Rival julia(const std::string& program) {
  return if_installed(
      {"julia", "--version"},
      command({"julia", "--startup-file=no", "--threads=1,0", "-e", "using Profile; " + program}));
}

Rival gperftools(const Words& program, const Words& settings) {
  const Words preload = {"env", "LD_PRELOAD=libprofiler.so.0"};
  return if_installed(preload + Words{"grep", "-q", "libprofiler", "/proc/self/maps"},
                      command(preload + settings +
                              Words{"CPUPROFILE=" + kFolder / "gperftools", "CPUPROFILE_REALTIME=1",
                                    "CPUPROFILE_FREQUENCY=1000"} +
                              program));
}

void lost_time() {
  const Words gaps = {built("bench-gaps")};
  const Words perf = {"perf",           "record", "-q",   "-N",           "-B",   "-o",
                      kFolder / "perf", "-F",     "1000", "--call-graph", "dwarf"};
  auto runs = interleave(
      kRepeats,
      {{"plain", command(gaps)},
       {"bare", command(gaps + Words{"1", "signal"})},
       {"suspend", command(record({}, gaps))},
       {"inline", command(record({"--capture", "inline"}, gaps))},
       {"timer", command(record({"--capture", "timer"}, gaps))},
       {"bare timer", command(gaps + Words{"1", "timer"})},
       {"perf", if_installed(perf + Words{"true"}, command(perf + gaps))},
       {"gperftools", gperftools(gaps, {})},
       {"julia", julia("Profile.init(n=10^7, delay=0.001); @profile ccall((:print_lost_share, \"" +
                       built_library("bench-gaps-loop.so") + "\"), Cvoid, (Cint,), 1)")}});
  const auto lost = [&](const char* name) {
    return runs[name]["lost_percent"] - runs["plain"]["lost_percent"];
  };
  const std::string work = "A busy worker's lost time";
  print_ratio(work, lost("suspend"), "perf", lost("perf"), "%", at_most(0.6));
  print_ratio(work, lost("suspend"), "gperftools", lost("gperftools"), "%", at_most(0.25));
  print_ratio(work, lost("suspend"), "Julia", lost("julia"), "%", at_most(0.1));
  print_ratio(work, lost("suspend"), "a signal whose handler is empty", lost("bare"), "%");
  print_value("The same with `--capture inline`", lost("inline"), "%");
  // As a share of the time, these two are lost in the machine's noise.
  const auto added = [&](const char* name) {
    return runs[name]["tick_us"] - runs["plain"]["tick_us"];
  };
  print_ratio("What `--capture timer` adds to a kernel tick", added("timer"),
              "an empty handler on that timer", added("bare timer"), " µs", at_most(1.2));
}

void lost_time_when_crowded() {
  const Words gaps = {built("bench-gaps"), std::to_string(std::thread::hardware_concurrency())};
  auto runs = interleave(kRepeats, {{"plain", command(gaps)},
                                    {"ours", command(record({}, gaps))},
                                    {"each", gperftools(gaps, {"CPUPROFILE_PER_THREAD_TIMERS=1"})},
                                    {"one", gperftools(gaps, {})}});
  const auto lost = [&](const char* name) {
    return runs[name]["lost_percent"] - runs["plain"]["lost_percent"];
  };
  const std::string work = "Lost time with every core busy";
  print_ratio(work, lost("ours"), "gperftools, a timer a thread", lost("each"), "%", at_most(1));
  print_ratio(work, lost("ours"), "gperftools, one timer for all", lost("one"), "%");
}

void unwinding() {
  const Words program = {built("bench-unwind")};
  auto runs = interleave(
      kRepeats, {{"ours", micro(program, "ours")}, {"theirs", micro(program, "libunwind")}});
  print_ratio("Warm unwind, per frame", runs["ours"]["ns"], "`unw_backtrace`", runs["theirs"]["ns"],
              " ns", at_most(1));
}

Words crowd(const char* what, const char* how, int tasks) {
  return {built("bench-crowd"), what, how, std::to_string(tasks)};
}

void first_walk() {
  const std::string go_program = kFolder / "goroutines";
  auto runs = interleave(
      kRepeats,
      {{"hooks", command(crowd("walk", "hooks", 100'000))},
       {"million", command(crowd("walk", "hooks", 1'000'000))},
       {"preloaded", command(crowd("walk", "boost", 100'000),
                             {"LD_PRELOAD=" + built_library("libfiberscope-preload.so")})},
       {"go", if_installed({"go", "build", "-o", go_program, GO_PROBE}, command({go_program}))}});
  print_ratio("First walk of 100,000 parked tasks", runs["hooks"]["walk_ms"], "Go",
              runs["go"]["walk_ms"], " ms", at_most(1.0 / 3));
  print_ratio("The same, preloaded", runs["preloaded"]["walk_ms"], "Go", runs["go"]["walk_ms"],
              " ms", at_most(0.4));
  print_ratio("First walk of 1,000,000", runs["million"]["walk_ms"], "100,000",
              runs["hooks"]["walk_ms"], " ms", at_most(12));
  print_value("Of 1,000,000, with a whole stack", runs["million"]["found_percent"], "%",
              at_least(100));
  print_value("Memory a task after a `Session`, which holds the recording too",
              runs["million"]["bytes_per_task"], " B", at_most(160));
}

void idle_tasks() {
  const auto idle = [](int tasks) {
    return recorded({"--all-tasks"}, crowd("idle", "hooks", tasks));
  };
  auto runs = interleave(
      5, {{"few", idle(100)},
          {"many", idle(100'000)},
          {"million", idle(1'000'000)},
          {"few beats", command(crowd("heartbeat", "hooks", 100))},
          {"many beats", command(crowd("heartbeat", "hooks", 100'000))},
          {"julia", julia(R"(e = Base.Event(); ts = [@async wait(e) for _ in 1:100000]; yield()
              Profile.init(n=10^7, delay=0.001); cpu() = ccall(:clock, Clong, ()) / 1e4
              @profile_walltime sleep(0.1); before = cpu(); @profile_walltime sleep(1)
              println("cpu_percent ", cpu() - before))")}});
  const std::string work = "Listener CPU with 100,000 idle tasks";
  print_ratio(work, runs["many"]["cpu_percent"], "100 tasks", runs["few"]["cpu_percent"], "%",
              at_most(1.5));
  print_ratio(work, runs["many"]["cpu_percent"], "Julia's `@profile_walltime`",
              runs["julia"]["cpu_percent"], "%");
  const std::string memory = "Memory a task under `record`, 1,000,000 tasks";
  print_value(memory, runs["million"]["bytes_per_task"], " B", at_most(160));
  print_ratio(memory, runs["million"]["bytes_per_task"], "100,000", runs["many"]["bytes_per_task"],
              " B", at_most(1.2));
  print_ratio("A 1 ms heartbeat's delay (p95) as 100,000 are first walked",
              runs["many beats"]["delay_us"], "100 tasks", runs["few beats"]["delay_us"], " µs");
}

void live_snapshot() {
  fiberscope::test::Process server({built("fiberscope"), "run", "--", built("example-server"),
                                    "--fault", "deadlock", "--clients", "0", "--seconds", "100"});
  server.await_output("planted");
  auto runs = interleave(
      kRepeats,
      {{"ours", command({built("fiberscope"), "tasks", "--pid", std::to_string(server.pid())})}});
  print_value("`tasks --pid` on 100,000 tasks", runs["ours"]["seconds"], " s", at_most(1));
}

void switches() {
  const Words program = {built("bench-switches")};
  auto runs =
      interleave(kRepeats, {{"bare", micro(program, "bare")},
                            {"hooked", micro(program, "hooked")},
                            {"sampled", micro(program, "sampled")},
                            {"traced", micro(program, "traced")},
                            {"yield", micro(program, "fiber_yield")},
                            {"recorded", micro(record({}, program), "fiber_yield")},
                            {"all", micro(record({"--all-tasks"}, program), "fiber_yield")}});
  print_value("A bare `jump_fcontext`", runs["bare"]["ns"], " ns");
  print_value("Both hooks add, idle", runs["hooked"]["ns"] - runs["bare"]["ns"], " ns", at_most(5));
  print_value("Both hooks add, sampling all tasks", runs["sampled"]["ns"] - runs["bare"]["ns"],
              " ns", at_most(10));
  print_value("`--trace` adds, an event", runs["traced"]["ns"] - runs["hooked"]["ns"], " ns",
              at_most(30));
  print_ratio("Boost.Fiber yield under `record`", runs["recorded"]["ns"], "plain",
              runs["yield"]["ns"], " ns", at_most(1.3));
  print_ratio("The same with `--all-tasks`", runs["all"]["ns"], "plain", runs["yield"]["ns"], " ns",
              at_most(1.3));
}

void followed_switches() {
  const Words program = {built("bench-followed")};
  for (const auto& [name, work, target] :
       {std::tuple("fiber_yield", "Static Boost.Fiber yield, redirected", at_most(1.5)),
        std::tuple("bare_fcontext", "A bare static `jump_fcontext`, redirected", at_most(1.5)),
        std::tuple("longjmp_yield", "A yield by `_setjmp` and `_longjmp`", at_most(1.5))}) {
    auto runs = interleave(kRepeats, {{"plain", micro(program, name)},
                                      {"followed", micro(record({"--all-tasks"}, program), name)}});
    print_ratio(work, runs["followed"]["ns"], "plain", runs["plain"]["ns"], " ns", target);
  }
}

// Of those beside the C library. Where clang-tidy is installed, it is LLVM's, of about 100 MB.
std::filesystem::path largest_library() {
  Dl_info c_library{};
  dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &c_library);
  std::filesystem::path largest = c_library.dli_fname;
  for (const auto& entry : std::filesystem::directory_iterator(largest.parent_path())) {
    if (entry.path().filename().string().find(".so") != std::string::npos &&
        entry.is_regular_file() && entry.file_size() > file_size(largest)) {
      largest = entry;
    }
  }
  return canonical(largest);
}

void finding_switches() {
  const std::filesystem::path module = largest_library();
  const Words probe = {built("bench-find-switches")};
  const Rival cached = command(probe + Words{"--cache", kFolder / "cache", module});
  cached();
  auto runs = interleave(kRepeats, {{"first", command(probe + Words{module})},
                                    {"cached", cached},
                                    {"hash", command({"sha256sum", module})}});
  const std::string work = fmt::format("Finding the switch routines of {} ({} MB)",
                                       module.filename().string(), file_size(module) / 1'000'000);
  print_value(work, runs["first"]["ms"], " ms", at_most(2000));
  print_ratio("The same", runs["first"]["seconds"], "`sha256sum`", runs["hash"]["seconds"], " s");
  print_value("The same from the cache", runs["cached"]["ms"], " ms", at_most(50));
}

void markers() {
  std::map<std::string, Rival> rivals;
  for (const char* name : {"off", "on", "interval", "with_stack", "zone", "label"})
    rivals[name] = micro({built("bench-markers")}, name);
  auto runs = interleave(kRepeats, rivals);
  print_value("A marker with two fields, off", runs["off"]["ns"], " ns", at_most(2));
  print_value("A marker with two fields, on", runs["on"]["ns"], " ns", at_most(50));
  print_value("An interval, both ends", runs["interval"]["ns"], " ns");
  print_value("A marker with its stack", runs["with_stack"]["ns"], " ns");
  print_value("A zone, both ends", runs["zone"]["ns"], " ns");
  print_value("Setting a label", runs["label"]["ns"], " ns");
}

void allocations() {
  const Words glibc = {built("bench-mallocs"), "libc.so.6"};
  const Rival sampled = [run = command(record({"--alloc"}, glibc))] {
    Figures figures = run();
    double bytes = 0;
    for (const auto& made : fiberscope::read_profile_file(kFile).allocations)
      bytes += static_cast<double>(made.weight_bytes);
    figures["error_percent"] = 100 * std::abs(bytes / figures["bytes"] - 1);
    return figures;
  };
  auto runs = interleave(
      kRepeats,
      {{"sampled", sampled},
       {"off", command(Words{built("fiberscope"), "run", "--alloc", "--"} + glibc)},
       {"jemalloc", command(record({"--alloc"}, {built("bench-mallocs"), "libjemalloc.so.2"}),
                            {"LD_PRELOAD=libjemalloc.so.2"})}});
  const auto row = [&](const char* work, const char* name, Target target) {
    print_ratio(work, runs[name]["found_ns"], "plain", runs[name]["plain_ns"], " ns", target);
  };
  row("`malloc` and `free` under `record --alloc`", "sampled", at_most(1.25));
  row("The same over jemalloc", "jemalloc", at_most(1.25));
  row("The same on glibc, loaded but off", "off", {});
  print_value("Error in a known total of 5.4 GB", runs["sampled"]["error_percent"], "%",
              at_most(5));
}

void rate_and_size() {
  auto runs =
      interleave(kRepeats, {{"fast", recorded({"--rate", "10000"}, {built("bench-gaps")})}});
  print_value("10 kHz asked: samples got", runs["fast"]["achieved_percent"], "%", at_least(95));
  print_value("File size a sample, symbols included", runs["fast"]["bytes_per_sample"], " B",
              at_most(24));
  const auto growth = [](int tasks) -> Rival {
    return [tasks] {
      fiberscope::test::Process process(record({"--all-tasks"}, crowd("stay", "hooks", tasks)));
      process.await_output("settled");
      const auto before = std::filesystem::file_size(kFile);
      std::this_thread::sleep_for(std::chrono::seconds(1));
      return Figures{{"bytes", static_cast<double>(std::filesystem::file_size(kFile) - before)}};
    };
  };
  runs = interleave(3, {{"few", growth(100)}, {"many", growth(100'000)}});
  print_ratio("File growth a second with 100,000 idle tasks", runs["many"]["bytes"], "100 tasks",
              runs["few"]["bytes"], " B");
}

void reports() {
  const auto report = [](const std::string& samples) {
    command({built("bench-make-samples"), samples, kFolder / samples})();
    return command({built("fiberscope"), "report", kFolder / samples});
  };
  std::map<std::string, Rival> rivals = {{"million", report("1000000")},
                                         {"ten million", report("10000000")}};
  const std::string exported = kFolder / "pprof.gz";
  command({built("fiberscope"), "export", kFolder / "1000000", "--format", "pprof", "--by", "task",
           "-o", exported})();
  // With the labels, which -top does not show, it is ten times slower still.
  const Words pprof = {"env",   "CGO_ENABLED=0", "go",          "tool",
                       "pprof", "-top",          "-taghide=.*", exported};
  rivals["pprof"] = if_installed(pprof, command(pprof));
  auto runs = interleave(3, rivals);
  print_ratio("`report` on 1,000,000 samples", runs["million"]["seconds"], "`go tool pprof -top`",
              runs["pprof"]["seconds"], " s", at_most(1));
  print_ratio("`report` on 10,000,000", runs["ten million"]["seconds"], "1,000,000",
              runs["million"]["seconds"], " s", at_most(12));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  using namespace bench;
  using Group = std::pair<std::string, void (*)()>;
  const std::vector<Group> groups = {{"lost", lost_time},
                                     {"crowded", lost_time_when_crowded},
                                     {"unwind", unwinding},
                                     {"walk", first_walk},
                                     {"idle", idle_tasks},
                                     {"live", live_snapshot},
                                     {"switch", switches},
                                     {"followed", followed_switches},
                                     {"find", finding_switches},
                                     {"markers", markers},
                                     {"alloc", allocations},
                                     {"rate", rate_and_size},
                                     {"report", reports},
                                     {"kinds", cost_of_kinds},
                                     {"shares", shares_of_calls},
                                     {"calls", calls_cut_short},
                                     {"saturation", saturation},
                                     {"listener", listener_time},
                                     {"stack", stack_of_adapters},
                                     {"outside", listing_from_outside},
                                     {"hold", holding_from_outside},
                                     {"scraped", cost_of_scrapes},
                                     {"scrapes", memory_over_scrapes}};
  const Words chosen(argv + 1, argv + argc);
  for (const std::string& name : chosen) {
    if (std::ranges::count(groups, name, &Group::first) != 0) continue;
    std::string names;
    for (const Group& group : groups) names += " " + group.first;
    throw std::runtime_error("there is no group " + name + "; there are:" + names);
  }
  print_heading();
  for (const auto& [name, measure] : groups) {
    if (chosen.empty() || std::ranges::count(chosen, name) != 0) measure();
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "bench: {}\n", error.what());
  return 1;
}
