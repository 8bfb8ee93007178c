// Recordings with known answers, written by the real writer.
#pragma once

#include <map>

#include "recording/format/writer.hpp"
#include "recording/profile.hpp"

namespace fiberscope::test {

// Root first. "name@12" has a line, and "+name" was inlined into the frame before it.
// A name that begins with "pthread_" or "libc." is in the C library, and "~name" came from a
// language runtime.
using Frames = std::vector<std::string>;

inline constexpr std::uint64_t kMs = 1'000'000;

struct MadeUpRun {
  std::uint32_t pid = 100;
  std::uint64_t period_ns = kMs;
  std::uint64_t start_unix_ns = 4'000'000'000'000 * kMs;  // Later than any source file.
  std::uint64_t limit_bytes = UINT64_MAX;
  std::string program = "/made/up/app";
  std::string source = "/made/up/app.cpp";
  bool trace = false;
  std::uint64_t lost_events = 0;
  std::uint64_t lost_markers = 0;
  std::uint64_t alloc_interval = 0;
  std::uint64_t run = 0;  // Not zero if `fiberscope record` made it.
  bool parked_unlisted = false;
  bool all_tasks = true;
  Round most_rounds_taken = UINT64_MAX;
};

// Each worker has its own clock, which its samples move on.
class MadeUp {
 public:
  explicit MadeUp(MadeUpRun run = {});

  WorkerId worker(const std::string& name, std::uint64_t cpu_ns = 0);
  TaskId task(const std::string& name, TaskId parent = {});
  TaskId own_stack(WorkerId worker);
  StackId stack(const Frames& frames);

  void run(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t samples);
  void sleep(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t rounds);
  // Leaves the worker's next rounds with no sample, and returns the first.
  Round skip(WorkerId worker, std::uint64_t rounds);
  void drop(WorkerId worker, DropReason reason, std::uint64_t rounds);
  void park(TaskId task, const Frames& frames, Round from, Round to,
            const std::string& reason = "");
  // With a worker, it comes at that worker's next round.
  void add(Sample sample);
  // The recording lasts until the last of these at least.
  void event(std::uint64_t time_us, TraceEvent event);
  [[nodiscard]] Cycles cycles_at(Round round) const;
  // After all that has been added.
  void pause(Round rounds);
  Writer& writer() { return writer_; }

  // Ends the recording. Returns the path.
  std::string save(const std::string& path);

 private:
  Location location_of(std::span<const std::string> frames);

  MadeUpRun run_;
  Round rounds_ = 0;
  bool paused_ = false;
  MemorySink sink_;
  Writer writer_;
  SymbolTable symbols_;
  std::vector<Round> clocks_;
  std::uint64_t tasks_ = 0;
  std::map<Frames, Location> locations_;
  std::map<std::pair<StackId, Location>, StackId> nodes_;
};

// Two workers for 100 ms. Running: hash 60 ms, parse 40, lookup 20, walk 20 and 10 dropped. Asleep:
// 50 ms. Parked: two readers for 100 ms each, and a timer from 20 to 60 ms.
std::string save_server(const std::string& path, MadeUpRun run = {});

// 10 ms on two workers, traced. On the first, task 1 "request" is made at 1 ms and runs from 1.1 to
// 2 ms. It parks on "disk" until task 2 "loader" wakes it at 3 ms, stands ready while two tasks
// named "batch" run, runs from 7.25 ms and ends at 8 ms. The second worker is idle from 3.5 ms on.
std::string save_traced(const std::string& path, MadeUpRun run = {});

// 100 ms with zones, labels, phases, markers, a counter and allocations, and then a pause of 10 ms.
// The parts are what rolling its file at 50 ms would give.
enum class Part : std::uint8_t { kWhole, kFirst, kSecond };
std::string save_annotated(const std::string& path, Part part = Part::kWhole, MadeUpRun run = {});

// Names that mean something to a terminal, to JSON, to HTML or to a flame graph.
std::string save_awkward_names(const std::string& path);

}  // namespace fiberscope::test
