#include "outside.hpp"

#include <nlohmann/json.hpp>

#include "measure.hpp"
#include "recording/profile.hpp"

namespace bench {
namespace {

using fiberscope::test::Process;
using fiberscope::test::TempDir;

constexpr int kRepeats = 5;

// Adds `peak_mb`, and `found` for the tasks with the probe's waits in their stacks.
Rival listing(const Words& source) {
  return [=] {
    const auto start = std::chrono::steady_clock::now();
    const auto result = fiberscope::test::run(
        Words{"/usr/bin/time", "-f%M", built("fiberscope"), "tasks", "--json"} + source);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (result.status != 0) throw std::runtime_error(result.err);
    Figures figures = {{"seconds", taken.count()}, {"peak_mb", std::stod(result.err) / 1000}};
    const auto tasks = nlohmann::json::parse(result.out);
    for (const auto& group : tasks["groups"]) {
      for (const char* function : {"wait_as_all_do", "wait_oddly"}) {
        const bool is_in = group["stack"].dump().find(function) != std::string::npos;
        figures[function] += is_in ? group["count"].get<double>() : 0;
      }
    }
    return figures;
  };
}

class ParkedProgram {
 public:
  ParkedProgram(int fibers, int heap_mib)
      : process_({built("bench-parked"), std::to_string(fibers), std::to_string(heap_mib)}) {
    process_.await_output("ready");
  }
  [[nodiscard]] std::string pid() const { return std::to_string(process_.pid()); }

 private:
  Process process_;
};

Words gdb(const std::string& pid) {
  return {"env", "gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"};
}

}  // namespace

void listing_from_outside() {
  const TempDir folder;
  const ParkedProgram program(100'000, 0);
  const std::string pid = program.pid();
  command({"env", "gcore", "-o", folder / "core", pid})();
  auto runs = interleave(kRepeats, {{"live", listing({"--pid", pid})},
                                    {"core", listing({folder / ("core." + pid)})},
                                    {"eu-stack", command({"env", "eu-stack", "-p", pid})},
                                    {"gdb", command(gdb(pid))}});
  for (const auto& [name, work] : {std::pair("live", "Listing 100,000 fibers from outside"),
                                   {"core", "The same from a core file"}}) {
    print_value(work, runs[name]["seconds"], " s", at_most(3));
    print_value("Of those, found", runs[name]["wait_as_all_do"], "", at_least(100'000));
    print_value("The odd one beside them, found", runs[name]["wait_oddly"], "", at_least(1));
  }
  for (const char* peer : {"eu-stack", "gdb"}) {
    print_ratio("Listing 100,000 fibers from outside", runs["live"]["seconds"],
                std::string(peer) + ", which lists only the thread", runs[peer]["seconds"], " s");
  }
  const auto scaled = [&](const std::string& work, int fibers, int heap_mib, double most_memory) {
    const ParkedProgram larger(fibers, heap_mib);
    auto both = interleave(
        3, {{"large", listing({"--pid", larger.pid()})}, {"small", listing({"--pid", pid})}});
    print_ratio(work, both["large"]["seconds"], "100,000", both["small"]["seconds"], " s",
                at_most(12));
    print_value("Of those, found", both["large"]["wait_as_all_do"], "", at_least(fibers));
    print_ratio("Its peak memory", both["large"]["peak_mb"], "100,000", both["small"]["peak_mb"],
                " MB", at_most(most_memory));
  };
  scaled("Listing 1,000,000", 1'000'000, 0, 12);
  scaled("Listing 100,000 beside 4 GiB of heap", 100'000, 4096, 1.2);
}

void holding_from_outside() {
  const TempDir folder;
  const Process program({built("outside-host"), "shares"});
  const std::string pid = std::to_string(program.pid());
  const Rival stops = [&] {
    command({built("outside-forbid"), "perf_event_open", "--", built("fiberscope"), "record",
             "--pid", pid, "--all-tasks", "--duration=1", "-o", folder / "held"})();
    const fiberscope::Status status = fiberscope::read_profile_file(folder / "held").status;
    return Figures{{"longest", static_cast<double>(status.pause_max_ns) / 1e6}};
  };
  auto runs = interleave(kRepeats, {{"ours", stops}});
  print_value("The longest of 100 stops by ptrace, where perf events are forbidden",
              runs["ours"]["longest"], " ms", at_most(10));
}

}  // namespace bench
