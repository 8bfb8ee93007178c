// Writes a recording of a made-up server: `bench-make-samples COUNT FILE [NAME]`. An empty NAME
// leaves the tasks unnamed. It has 8 workers, 1,000 tasks, 2,000 functions and 5,000 stacks of 25
// frames.
#include <random>

#include "recording/format/writer.hpp"
#include "recording/profile.hpp"

using namespace fiberscope;

namespace {

constexpr std::uint32_t kWorkers = 8;
constexpr std::uint32_t kTasks = 1000;
constexpr std::uint32_t kFunctions = 2000;
constexpr std::uint64_t kPeriod = 1'000'000;

Location place_of(std::uint64_t function) { return {1, 0x1000 + 64 * function}; }

std::vector<StackId> add_stacks(Writer& writer, std::mt19937_64& random) {
  std::vector<StackId> stacks;
  std::vector<StackId> path = {StackId::kEmpty};
  while (stacks.size() < 5000) {
    // Mostly the last few frames differ.
    path.resize(path.size() - std::min(random() % path.size(), random() % path.size()));
    while (path.size() <= 25) {
      path.push_back(writer.add_frame(path.back(), place_of(random() % kFunctions)));
    }
    stacks.push_back(path.back());
  }
  return stacks;
}

SymbolTable make_symbols() {
  SymbolTable symbols;
  for (std::uint32_t i = 0; i < kFunctions; ++i) {
    const std::string name = "server::step_" + std::to_string(i) + "(server::Request const&)";
    symbols.frames[place_of(i)] = {{symbols.intern(name), symbols.intern("server.cpp"), i + 1}};
  }
  return symbols;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const Round rounds = std::stoul(arguments.at(1)) / kWorkers;
  std::mt19937_64 random(1);
  MemorySink sink;
  Round round = 0;
  Writer writer(sink, {.period_ns = kPeriod}, UINT64_MAX, [&] {
    return Status{.cycles = Cycles{round * kPeriod}, .time_ns = round * kPeriod};
  });
  writer.add(RunInfo{.command = {"server"}, .requested_hz = 1000});
  writer.add(ModuleInfo{.id = 1, .path = "server", .code_high = 1U << 20});
  for (std::uint32_t i = 0; i < kWorkers; ++i)
    writer.add(WorkerInfo{WorkerId{i}, 100 + i, "worker"});
  const std::string name = arguments.size() > 3 ? arguments[3] : "job";
  for (std::uint64_t i = 1; i <= kTasks; ++i) writer.add_task(TaskId{i}, i << 12, name, {}, false);
  const std::vector<StackId> stacks = add_stacks(writer, random);
  for (; round < rounds; ++round) {
    writer.advance_to(round + 1);
    for (std::uint32_t i = 0; i < kWorkers; ++i) {
      writer.add(Sample{.cycles = Cycles{round * kPeriod + i},
                        .round = round,
                        .task = TaskId{1 + random() % kTasks},
                        .stack = stacks[random() % stacks.size()],
                        .worker = WorkerId{kWorkers - 1 - i}});
    }
  }
  writer.flush(true);
  replace_file(arguments.at(2), sink.contents() + encode_symbols(make_symbols()));
}
