// Writes to standard output the recording that standard input describes, one record a line.
// script.js writes those lines, and is where their fields are named.
#include <iomanip>
#include <iostream>
#include <limits>

#include "recording/format/writer.hpp"
#include "recording/profile.hpp"

namespace fiberscope {
namespace {

constexpr std::uint64_t kPeriodNs = 1'000'000;
// Odd and above 2^53, so that a page which holds it in a double shows the wrong value.
constexpr std::uint64_t kFirstCycles = 90'071'992'547'409'931;
constexpr std::uint64_t kCyclesPerNs = 3;

template <typename T = std::uint64_t>
T number() {
  std::uint64_t value = 0;
  std::cin >> value;
  return static_cast<T>(value);
}

std::string text() {
  std::string value;
  std::cin >> std::quoted(value);
  return value;
}

std::optional<WorkerId> maybe_worker() {
  std::int64_t id = 0;
  std::cin >> id;
  return id < 0 ? std::nullopt : std::optional(static_cast<WorkerId>(id));
}

Cycles cycles_at(std::uint64_t time_ns) { return Cycles{kFirstCycles + time_ns * kCyclesPerNs}; }

class Fixture {
 public:
  explicit Fixture(std::uint64_t limit_bytes)
      : writer_(sink_, {.pid = 4242, .period_ns = kPeriodNs}, limit_bytes, [this] {
          return Status{.cycles = cycles_at(rounds_ * kPeriodNs),
                        .time_ns = rounds_ * kPeriodNs,
                        .rounds_taken = rounds_ - std::min(rounds_, missed_ticks_),
                        .finished = finished_,
                        .lost_events = lost_events_};
        }) {
    writer_.add(ModuleInfo{.id = 1, .path = "/src/server"});
  }

  void read(const std::string& kind) {
    if (kind == "sample") return read_sample();
    if (kind == "frame") return read_frame();
    if (kind == "task") return read_task();
    if (kind == "worker") return writer_.add(WorkerInfo{number<WorkerId>(), 7000, text()});
    if (kind == "event") return read_event();
    if (kind == "allocation") return read_allocation();
    if (kind == "marks") return read_marks();
    if (kind == "missed") return static_cast<void>(missed_ticks_ = number());
    if (kind == "use") return writer_.add(StackUse{number<TaskId>(), number(), number()});
    if (kind == "wait") {
      return static_cast<void>(writer_.add(WaitInfo{text(), number(), number<TaskId>()}));
    }
    if (kind != "run") throw UserError("unknown record: " + kind);
    writer_.add(RunInfo{.command = {text()},
                        .requested_hz = 1000,
                        .all_tasks = number<bool>(),
                        .trace = number<bool>(),
                        .clock = "tsc"});
  }

  std::string finish() {
    finished_ = true;
    writer_.advance_to(rounds_);
    writer_.flush(true);
    return sink_.contents() + encode_symbols(symbols_);
  }

 private:
  void read_task() {
    const TaskInfo task{number<TaskId>(), number(),         text(),           maybe_worker(),
                        number<bool>(),   number<TaskId>(), number<StackId>()};
    writer_.add_task(task.id, task.pointer, task.name, task.sticky_worker, task.is_thread,
                     task.parent);
    if (task.spawn_stack != StackId::kEmpty) writer_.add_spawn_stack(task.id, task.spawn_stack);
  }

  void read_event() {
    std::uint64_t time_ns = number();
    TraceEvent event{.task = number<TaskId>(),
                     .other = number<TaskId>(),
                     .worker = maybe_worker(),
                     .wait = number<std::uint32_t>(),
                     .kind = number<TraceEvent::Kind>()};
    lost_events_ += number();
    const std::uint64_t times = number();
    const std::uint64_t every = number();
    for (std::uint64_t i = 0; i < times; ++i, time_ns += every) {
      event.cycles = cycles_at(time_ns);
      writer_.add(event);
    }
  }

  void read_allocation() {
    const EventOrigin origin{.cycles = cycles_at(number()),
                             .task = number<TaskId>(),
                             .worker = maybe_worker(),
                             .stack = number<StackId>()};
    const std::uint64_t bytes = number();
    writer_.add(Allocation{origin, ++allocations_, bytes, bytes});
    if (const std::uint64_t freed_ns = number()) {
      writer_.add(Free{{cycles_at(freed_ns)}, allocations_});
    }
  }

  void read_marks() {
    const std::string name = text();
    const std::uint64_t times = number();
    const std::uint64_t every = number();
    const std::uint64_t odd_one = number();
    for (std::uint64_t i = 0; i < times; ++i) {
      const std::uint64_t size = i == odd_one ? 500 : 1;
      writer_.add(Marker{{cycles_at(i * every)}, name, cycles_at(i * every + size)});
      for (std::uint64_t j = 0; j < 4; ++j) {
        writer_.add_counter(name,
                            {cycles_at(i * every + j), static_cast<double>(j == 1 ? size : 0)});
      }
    }
  }

  void read_frame() {
    const auto caller = number<StackId>();
    const std::uint32_t name = symbols_.intern(text());
    const Location location{1, 0x1000 + name};
    symbols_.frames[location] = {{name, symbols_.intern("/src/server.cpp"), name}};
    writer_.add_frame(caller, location);
  }

  void read_sample() {
    Sample sample{.round = number(),
                  .ticks = number(),
                  .weight_ns = number(),
                  .task = number<TaskId>(),
                  .stack = number<StackId>(),
                  .worker = maybe_worker(),
                  .wait = number<std::uint32_t>(),
                  .state = number<SampleState>(),
                  .drop = number<DropReason>(),
                  .open = number<bool>(),
                  .same_turn = number<bool>()};
    const std::uint64_t times = number();
    const Round every = number();
    if (number<bool>()) {
      sample.label_set =
          writer_.add(LabelSet{.labels = {{"id", std::to_string(++labels_)}, {"tenant", "acme"}}});
    }
    for (std::uint64_t i = 0; i < times; ++i, sample.round += every) write(sample);
  }

  void write(Sample sample) {
    sample.cycles = cycles_at(sample.round * kPeriodNs + kPeriodNs / 4);
    const Round end = sample.round + sample.ticks;
    rounds_ = std::max(rounds_, end);
    writer_.advance_to(std::max(last_round_, sample.round));
    last_round_ = std::max(last_round_, sample.round);
    if (!sample.open) return writer_.add(sample);
    sample.ticks = 1;
    writer_.add(sample);
    sample.worker ? writer_.close(*sample.worker, end) : writer_.close(sample.task, end);
  }

  Round rounds_ = 0;
  Round last_round_ = 0;
  Round missed_ticks_ = 0;
  std::uint64_t lost_events_ = 0;
  std::uint64_t labels_ = 0;
  std::uint64_t allocations_ = 0;
  bool finished_ = false;
  SymbolTable symbols_;
  MemorySink sink_;
  Writer writer_;
};

}  // namespace
}  // namespace fiberscope

int main(int count, char** arguments) {
  std::ios::sync_with_stdio(false);
  fiberscope::Fixture fixture(count > 1 ? std::stoull(arguments[1])
                                        : std::numeric_limits<std::uint64_t>::max());
  for (std::string kind; std::cin >> kind;) fixture.read(kind);
  std::cout << fixture.finish();
  return std::cin.eof() && std::cout.flush() ? 0 : 1;
}
