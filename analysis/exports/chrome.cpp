// Chrome's trace event format, with samples as DevTools reads them. Those have no weight: each
// lasts until the next, so they are laid on the grid of rounds and gaps are filled with "(idle)".
#include <algorithm>
#include <cmath>

#include "analysis/markers.hpp"
#include "analysis/reports.hpp"
#include "frame_tree.hpp"
#include "round_grid.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// Each becomes a thread in the viewer, where thousands could not be told apart.
constexpr std::size_t kMostTasks = 200;
// DevTools passes a chunk's samples as the arguments of one call.
constexpr std::size_t kSamplesInChunk = 4096;
// Above any that the kernel gives out.
constexpr std::uint32_t kFirstTaskTid = 10'000'000;
// DevTools takes a time of zero for a missing one.
constexpr std::uint64_t kOriginUs = 1'000'000;

constexpr std::uint32_t kRootId = 1;
constexpr std::uint32_t kIdleId = 2;
std::uint32_t id_of(std::uint32_t node) { return node == 0 ? kRootId : node + kIdleId; }

// The only category whose instants and overlapping intervals DevTools shows.
constexpr const char* kMarkerCategory = "blink.user_timing";

double exactly(std::uint64_t ns) { return static_cast<double>(ns) / 1000; }
double timestamp(std::uint64_t time_ns) { return exactly(kOriginUs * 1000 + time_ns); }

class EventWriter {
 public:
  EventWriter(Json& json, Stacks& stacks, const Track& track, std::uint32_t pid,
              std::uint32_t number)
      : json_(json),
        stacks_(stacks),
        profile_(stacks.profile()),
        track_(track),
        pid_(pid),
        number_(number),
        tid_(track.worker ? profile_.worker(*track.worker).tid : kFirstTaskTid + number) {}

  void write(FrameTree& tree) {
    event("M", "thread_name", 0, [&] { arguments([&] { json_.field("name", track_.name); }); });
    event("M", "thread_sort_index", 0,
          [&] { arguments([&] { json_.field("sort_index", number_); }); });
    for (const TaskRun& run : track_.runs) write_run(run);
    for (const Marker* marker : track_.markers) write_marker(*marker);
    if (track_.samples.empty()) return;
    profile_event("Profile", [&] { json_.field("startTime", kOriginUs); });

    Round end = 0;
    for (const Stretch& stretch : lay_on_grid(track_, profile_.header.period_ns)) {
      if (stretch.begin > end && end != 0) add(kIdleId, end, tree);
      add(id_of(tree.leaf_of(*stretch.sample)), stretch.begin, tree);
      end = stretch.end;
    }
    add(kIdleId, end, tree);
    write_chunk(tree);
  }

 private:
  [[nodiscard]] std::uint64_t microseconds(Round round) const {
    return kOriginUs + round * profile_.header.period_ns / 1000;
  }

  template <typename Time>
  void event(const char* phase, std::string_view name, Time time_us,
             const std::function<void()>& rest) {
    json_.object([&] {
      const char* category = *phase == 'M'   ? "__metadata"
                             : *phase == 'P' ? "disabled-by-default-v8.cpu_profiler"
                             : *phase == 'X' ? "fiberscope"
                                             : kMarkerCategory;
      json_.field("ph", phase).field("name", name).field("cat", category).field("ts", time_us);
      json_.field("pid", pid_).field("tid", tid_);
      rest();
    });
  }

  void arguments(const std::function<void()>& fill) { json_.key("args").object(fill); }

  void profile_event(const char* name, const std::function<void()>& fill) {
    event("P", name, last_us_, [&] {
      json_.field("id", fmt::format("{:#x}", number_ + 1));
      arguments([&] { json_.key("data").object(fill); });
    });
  }

  void write_run(const TaskRun& run) {
    event("X", task_label(profile_, run.task), timestamp(run.begin_ns), [&] {
      json_.field("dur", exactly(run.end_ns - run.begin_ns));
      arguments([&] {
        json_.field("task", run.task == kUnknownTask ? TaskId{} : run.task);
        json_.field("task_name", profile_.task_name(run.task));
        json_.field("task_ptr", fmt::format("{:#x}", profile_.task(run.task).pointer));
      });
    });
  }

  // An interval is a pair of async events, which need not nest. DevTools pairs them within a
  // thread.
  void write_marker(const Marker& marker) {
    const auto describe = [&] {
      json_.field("task", marker.task).field("task_name", profile_.task_name(marker.task));
      json_.key("fields").object([&] { write_fields(json_, marker); });
      if (marker.end_worker != marker.worker && marker.until)
        json_.field("end_worker", marker.end_worker);
      if (const std::string label_set = describe_label_set(profile_, as_sample(marker));
          !label_set.empty()) {
        json_.field("context", label_set);
      }
      if (marker.stack == StackId::kEmpty) return;
      json_.key("stack").array_of(stacks_.frames(StackKey::of(marker)),
                                  [&](const StackFrame& frame) -> std::string_view {
                                    return stacks_.name(frame.function);
                                  });
    };
    const double start = timestamp(profile_.time_ns(marker.cycles));
    if (!marker.until) {
      return event("I", marker.name, start, [&] { json_.field("s", "t"), arguments(describe); });
    }
    const std::string id = fmt::format("{:#x}", &marker - profile_.markers.data() + 1);
    event("b", marker.name, start, [&] { json_.field("id", id), arguments(describe); });
    event("e", marker.name, timestamp(profile_.time_ns(*marker.until)),
          [&] { json_.field("id", id), arguments([] {}); });
  }

  void add(std::uint32_t id, Round round, const FrameTree& tree) {
    if (ids_.size() == kSamplesInChunk) write_chunk(tree);
    ids_.push_back(id);
    steps_us_.push_back(microseconds(round) - last_us_);
    last_us_ = microseconds(round);
  }

  void write_node(std::uint32_t id, std::uint32_t parent, std::string_view name,
                  std::uint32_t file) {
    json_.object([&] {
      json_.field("id", id);
      if (id != kRootId) json_.field("parent", parent);
      json_.key("callFrame").object([&] {
        json_.field("functionName", name).field("scriptId", 0);
        if (file != 0) json_.field("url", profile_.symbols.text(file));
      });
    });
  }

  void write_new_nodes(const FrameTree& tree) {
    if (nodes_written_ == 0) {
      write_node(kRootId, 0, "(root)", 0);
      write_node(kIdleId, kRootId, "(idle)", 0);
      nodes_written_ = 1;
    }
    for (; nodes_written_ < tree.nodes().size(); ++nodes_written_) {
      const auto& [caller, frame] = tree.nodes()[nodes_written_];
      write_node(id_of(nodes_written_), id_of(caller), stacks_.name(frame.function), frame.file);
    }
  }

  void write_chunk(const FrameTree& tree) {
    profile_event("ProfileChunk", [&] {
      json_.key("cpuProfile").object([&] {
        json_.key("nodes").array([&] { write_new_nodes(tree); });
        json_.key("samples").array_of(ids_);
      });
      json_.key("timeDeltas").array_of(steps_us_);
    });
    ids_.clear();
    steps_us_.clear();
  }

  Json& json_;
  Stacks& stacks_;
  const Profile& profile_;
  const Track& track_;
  std::uint32_t pid_;
  std::uint32_t number_;
  std::uint32_t tid_;
  std::uint32_t nodes_written_ = 0;
  std::uint64_t last_us_ = kOriginUs;
  std::vector<std::uint32_t> ids_;
  std::vector<std::uint64_t> steps_us_;
};

void write_process(Json& json, const ProcessInfo& process) {
  json.object([&] {
    json.field("ph", "M").field("name", "process_name").field("cat", "__metadata").field("ts", 0);
    json.field("pid", process.pid).field("tid", 0);
    json.key("args").object([&] { json.field("name", process.command); });
  });
}

void write_counter(Json& json, const Counter& counter, std::uint32_t pid) {
  for (const Counter::Point& point : counter.points) {
    if (!std::isfinite(point.value)) continue;
    json.object([&] {
      json.field("ph", "C").field("name", counter.name).field("cat", "fiberscope.counter");
      json.field("ts", timestamp(point.time_ns)).field("pid", pid).field("tid", 0);
      json.key("args").object([&] { json.field("value", point.value); });
    });
  }
}

}  // namespace

void export_chrome(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), options.style());
  Json json(out);
  json.object([&] {
    json.key("otherData").object([&] { write_warnings(json, selection.profile()); });
    json.field("displayTimeUnit", "ms").key("traceEvents").array([&] {
      for (const ProcessInfo& process : selection.processes()) write_process(json, process);
      for (const Counter& counter : counters_and_live_bytes(selection)) {
        write_counter(json, counter, or_first(selection, counter.process).pid);
      }
      std::uint32_t number = 0;
      for (const Track& track : Tracks(selection, Layout::kWorkersAndTasks, kMostTasks)) {
        if (track.is_rest) {
          options.note(fmt::format(
              "the trace has the waits of {} tasks; {} of the others' is left out (see --tasks)",
              kMostTasks, format_duration(track.weight.ns())));
        } else if (track.worker || track.samples.empty() ||
                   track.samples.front()->task != TaskId{}) {
          FrameTree tree(selection, stacks, options.by, FrameTree::Detail::kFunctions);
          EventWriter(json, stacks, track, or_first(selection, track.process).pid, number++)
              .write(tree);
        }
      }
    });
  });
}

}  // namespace fiberscope
