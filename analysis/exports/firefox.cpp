// The Firefox Profiler's processed format, which unlike its gecko format has weights. The profiler
// upgrades old versions as it loads them.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "analysis/markers.hpp"
#include "analysis/reports.hpp"
#include "firefox_schemas.hpp"
#include "frame_tree.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// The versions of the two formats whose fields this file writes.
constexpr int kProcessedVersion = 55;
constexpr int kGeckoVersion = 31;
// Task names that get a track of their own. The lighter ones share one.
constexpr std::size_t kMostNames = 32;
enum MarkerPhase : std::uint8_t { kInstant, kInterval };

// After "other" come the states, in their order. A frame without a category has its caller's.
constexpr std::array kColours = {"grey", "blue", "transparent", "orange", "purple", "green"};
static_assert(kColours.size() == static_cast<std::size_t>(SampleState::kCount) + 1);

double milliseconds(std::uint64_t ns) { return static_cast<double>(ns) / 1e6; }

// Tables are objects of equally long arrays.
template <typename Row>
class Table {
 public:
  Table(Json& json, const std::vector<Row>& rows) : json_(json), rows_(rows) {
    json.field("length", rows.size());
  }
  template <typename Get>
  Table& column(const char* name, Get get) {
    json_.key(name).array_of(rows_, get);
    return *this;
  }
  template <typename T>
  Table& constant(std::initializer_list<const char*> names, T value) {
    for (const char* name : names) column(name, [&](const Row&) { return value; });
    return *this;
  }

 private:
  Json& json_;
  const std::vector<Row>& rows_;
};

// Rows that are made on first use.
struct FrameRows {
  std::vector<StackFrame> frames;
  std::unordered_map<std::uint32_t, std::uint32_t> by_key;

  std::uint32_t row_of(std::uint32_t key, const StackFrame& frame) {
    const auto [row, is_new] = by_key.try_emplace(key, static_cast<std::uint32_t>(frames.size()));
    if (is_new) frames.push_back(frame);
    return row->second;
  }
};

class ThreadWriter {
 public:
  ThreadWriter(Json& json, Stacks& stacks, FrameTree& tree, const Track& track, Schemas& schemas)
      : json_(json),
        stacks_(stacks),
        profile_(stacks.profile()),
        tree_(tree),
        track_(track),
        schemas_(schemas) {}

  // A free goes with its allocation, whichever thread made it, since the profiler matches them
  // within a thread. It must come before the other tables.
  void write_allocations(const Selection& selection, std::span<const Allocation* const> all) {
    struct Row {
      std::uint64_t time_ns;
      double bytes;
      const Allocation* made;
    };
    std::vector<Row> rows;
    for (const Allocation* made : all) {
      const auto bytes = static_cast<double>(made->weight_bytes);
      rows.push_back({profile_.time_ns(made->cycles), bytes, made});
      if (made->free && !selection.counts_as(Measure::kLive, *made)) {
        rows.push_back({profile_.time_ns(made->free->cycles), -bytes, made});
      }
    }
    std::ranges::stable_sort(rows, {}, &Row::time_ns);
    json_.key("nativeAllocations").object([&] {
      json_.field("weightType", "bytes");
      Table(json_, rows)
          .column("time", [](const Row& row) { return milliseconds(row.time_ns); })
          .column("weight", &Row::bytes)
          .column("stack", [&](const Row& row) { return tree_.leaf_of(as_sample(*row.made)) - 1; })
          .column("memoryAddress", [](const Row& row) { return row.made->id; })
          .constant({"threadId"}, 0);
    });
  }

  void write_tables() {
    json_.key("samples").object([&] { write_samples(); });
    json_.key("markers").object([&] { write_markers(); });
    json_.key("stackTable").object([&] { write_stacks(); });
    json_.key("frameTable").object([&] { write_frames(); });
    json_.key("funcTable").object([&] { write_functions(); });
    write_empty("resourceTable", {"lib", "name", "host", "type"});
    write_empty("nativeSymbols", {"libIndex", "address", "name", "functionSize"});
    json_.key("stringArray").array([&] {
      for (std::uint32_t i = 0; i < strings_.text_count(); ++i) json_.value(strings_.text(i));
    });
  }

 private:
  [[nodiscard]] double time_of(Round round) const {
    return milliseconds(round * profile_.header.period_ns);
  }

  // A worker's graph colours each sample up to halfway to its neighbours, so a long one is written
  // at both of its ends.
  void write_samples() {
    struct Row {
      std::uint32_t stack;
      Round round;
      std::uint64_t weight_ns;
    };
    std::vector<Row> rows;
    for (const Sample* sample : track_.samples) {
      const std::uint32_t stack = tree_.leaf_of(*sample) - 1;
      const Round round = std::max(sample->round, rows.empty() ? 0 : rows.back().round);
      const std::uint64_t half = track_.worker && sample->ticks > 1 ? sample->weight_ns / 2 : 0;
      rows.push_back({stack, round, sample->weight_ns - half});
      if (half != 0) rows.push_back({stack, round + sample->ticks - 1, half});
    }
    json_.field("weightType", "tracing-ms");
    Table(json_, rows)
        .column("stack", &Row::stack)
        .column("time", [&](const Row& row) { return time_of(row.round); })
        .column("weight", [](const Row& row) { return milliseconds(row.weight_ns); });
  }

  // The runs of tasks, and then the program's own markers.
  void write_markers() {
    struct Row {
      std::uint32_t name;
      std::uint64_t begin_ns;
      std::optional<std::uint64_t> end_ns;
      int category;
    };
    std::vector<Row> rows;
    for (const TaskRun& run : track_.runs) {
      rows.push_back({strings_.intern(task_kind(profile_, run.task)), run.begin_ns, run.end_ns,
                      1 + static_cast<int>(SampleState::kRunning)});
    }
    for (const Marker* marker : track_.markers) {
      rows.push_back(
          {strings_.intern(marker->name), profile_.time_ns(marker->cycles),
           marker->until ? std::optional(profile_.time_ns(*marker->until)) : std::nullopt, 0});
    }
    Table(json_, rows)
        .column("name", &Row::name)
        .column("startTime", [](const Row& row) { return milliseconds(row.begin_ns); })
        .column("endTime",
                [](const Row& row) {
                  return row.end_ns ? std::optional(milliseconds(*row.end_ns)) : std::nullopt;
                })
        .column("phase", [](const Row& row) { return row.end_ns ? kInterval : kInstant; })
        .column("category", &Row::category);
    json_.key("data").array([&] {
      for (const TaskRun& run : track_.runs) {
        json_.object([&] {
          json_.field("type", "Task").field("task", task_label(profile_, run.task));
          json_.field("pointer", fmt::format("{:#x}", profile_.task(run.task).pointer));
        });
      }
      for (const Marker* marker : track_.markers) json_.object([&] { write_payload(*marker); });
    });
  }

  void write_payload(const Marker& marker) {
    schemas_.write_payload(json_, profile_, marker);
    if (marker.stack == StackId::kEmpty) return;
    json_.key("cause").object([&] {
      json_.field("stack", tree_.leaf_of(as_sample(marker)) - 1);
      json_.field("time", milliseconds(profile_.time_ns(marker.until.value_or(marker.cycles))));
    });
  }

  void write_stacks() {
    using Node = FrameTree::Node;
    const std::vector<Node> nodes(tree_.nodes().begin() + 1, tree_.nodes().end());
    Table(json_, nodes)
        .column("frame",
                [&](const Node& node) { return frames_.row_of(node.frame.site, node.frame); })
        .column("prefix", [](const Node& node) {
          return node.caller == 0 ? std::nullopt : std::optional(node.caller - 1);
        });
  }

  void write_frames() {
    std::map<std::uint32_t, unsigned> categories;
    for (unsigned state = 0; state + 1 < kColours.size(); ++state) {
      categories[stacks_.mark(name_of(static_cast<SampleState>(state))).site] = state + 1;
    }
    const auto category_of = [&](const StackFrame& frame) {
      const auto found = categories.find(frame.site);
      return found == categories.end() ? std::nullopt : std::optional(found->second);
    };
    Table(json_, frames_.frames)
        .column("func",
                [&](const StackFrame& frame) { return functions_.row_of(frame.function, frame); })
        .column("line",
                [](const StackFrame& frame) {
                  return frame.line == 0 ? std::nullopt : std::optional(frame.line);
                })
        .column("category", category_of)
        .column("subcategory",
                [&](const StackFrame& frame) {
                  return category_of(frame) ? std::optional(0) : std::nullopt;
                })
        .constant({"address"}, -1)
        .constant({"inlineDepth", "innerWindowID"}, 0)
        .constant({"nativeSymbol", "column"}, std::nullopt);
  }

  void write_functions() {
    Table(json_, functions_.frames)
        .column(
            "name",
            [&](const StackFrame& frame) { return strings_.intern(stacks_.name(frame.function)); })
        .column("fileName",
                [&](const StackFrame& frame) {
                  return frame.file == 0
                             ? std::nullopt
                             : std::optional(strings_.intern(profile_.symbols.text(frame.file)));
                })
        .constant({"resource"}, -1)
        .constant({"isJS", "relevantForJS"}, false)
        .constant({"lineNumber", "columnNumber"}, std::nullopt);
  }

  void write_empty(const char* table, std::initializer_list<const char*> columns) {
    json_.key(table).object([&] {
      json_.field("length", 0);
      for (const char* column : columns) json_.key(column).array([] {});
    });
  }

  Json& json_;
  Stacks& stacks_;
  const Profile& profile_;
  FrameTree& tree_;
  const Track& track_;
  Schemas& schemas_;
  SymbolTable strings_;
  FrameRows frames_;
  FrameRows functions_;
};

// The profiler needs every tid to be unique, which those of several recordings need not be.
void describe_thread(Json& json, const Selection& selection, const Track& track,
                     std::set<std::uint32_t>& tids) {
  const ProcessInfo& process = or_first(selection, track.process);
  std::uint32_t tid = track.worker ? selection.profile().worker(*track.worker).tid : 0;
  if (tid == 0 || tids.contains(tid)) tid = std::max<std::uint32_t>(*tids.rbegin(), 10'000'000) + 1;
  tids.insert(tid);
  json.field("name", track.name).field("tid", tid).field("isMainThread", tid == process.pid);
  json.field("pid", fmt::to_string(process.pid)).field("processName", process_label(&process));
  json.field("processType", "default").field("showMarkersInTimeline", false);
  json.field("processStartupTime", milliseconds(process.start_ns))
      .field("processShutdownTime", std::nullopt);
  json.field("registerTime", milliseconds(process.start_ns)).field("unregisterTime", std::nullopt);
  json.key("pausedRanges").array([&] {
    for (const auto& pause : selection.profile().pauses) {
      json.object([&] {
        json.field("startTime", milliseconds(pause.first))
            .field("endTime", milliseconds(pause.second));
        json.field("reason", "profiler-paused");
      });
    }
  });
}

// Without this, a counter is drawn as a rate, or else as bytes and with "Memory" for its name.
void write_display(Json& json, const Counter& counter) {
  const bool is_bytes = counter.process == nullptr;
  json.field("graphType", "line-accumulated").field("label", counter.name);
  json.field("unit", is_bytes ? "bytes" : "").field("color", is_bytes ? "orange" : "blue");
  json.field("markerSchemaLocation", std::nullopt).field("sortWeight", 20);
  json.key("tooltipRows").array([&] {
    json.object([&] {
      json.field("type", "value").field("source", "accumulated").field("label", "value");
      json.key("format").object([&] { json.field("unit", is_bytes ? "bytes" : "number"); });
    });
  });
}

// The format stores a counter as its changes, which the profiler adds up.
void write_counter(Json& json, const Counter& counter, std::uint32_t pid, std::size_t thread) {
  std::vector<std::pair<std::uint64_t, double>> changes;
  // The profiler draws the least value at the bottom, and calls it zero.
  changes.emplace_back(counter.points.front().time_ns, 0);
  double level = 0;
  for (const Counter::Point& point : counter.points) {
    if (!std::isfinite(point.value - level)) continue;
    changes.emplace_back(point.time_ns, point.value - level);
    level = point.value;
  }
  changes.emplace_back(counter.end_ns, 0);
  json.field("name", counter.name).field("description", counter.name).field("category", "other");
  json.key("display").object([&] { write_display(json, counter); });
  json.field("pid", fmt::to_string(pid)).field("mainThreadIndex", thread);
  json.key("samples").object([&] {
    Table(json, changes)
        .column("time", [](const auto& change) { return milliseconds(change.first); })
        .column("count", [](const auto& change) { return change.second; });
  });
}

// A section of the profiler's "Profile info" panel.
void write_info_panel(Json& json, const std::vector<std::string>& warnings) {
  json.field("label", "fiberscope").key("entries").array([&] {
    for (const std::string& warning : warnings) {
      json.object([&] {
        json.field("label", "Warning").field("format", "string").field("value", warning);
      });
    }
  });
}

void write_meta(Json& json, const Profile& profile, const Schemas& schemas) {
  json.field("version", kGeckoVersion).field("preprocessedProfileVersion", kProcessedVersion);
  json.field("product", ProcessInfo::of(profile).command).field("importedFrom", "fiberscope");
  json.field("interval", milliseconds(profile.header.period_ns));
  json.field("startTime", milliseconds(profile.run.start_unix_ns));
  // The profiler leaves out what lies at or after the end, and the last round may begin there.
  const std::uint64_t end_ns =
      std::max(profile.duration_ns(), (profile.status.rounds + 1) * profile.header.period_ns);
  json.field("profilingStartTime", 0).field("profilingEndTime", milliseconds(end_ns));
  json.field("processType", 0).field("stackwalk", 1).field("symbolicated", true);
  json.field("usesOnlyOneStackType", true).field("sourceCodeIsNotOnSearchfox", true);
  json.field("keepProfileThreadOrder", true);
  json.key("categories").array([&] {
    for (std::size_t i = 0; i < kColours.size(); ++i) {
      json.object([&] {
        json.field("name", i == 0 ? "other" : name_of(static_cast<SampleState>(i - 1)));
        json.field("color", kColours[i]).key("subcategories").array_of(std::array{"Other"});
      });
    }
  });
  if (const std::vector<std::string> warnings = warnings_about(profile); !warnings.empty()) {
    json.key("extra").array([&] { json.object([&] { write_info_panel(json, warnings); }); });
  }
  json.key("markerSchema").array([&] { schemas.write(json); });
}

// The allocations of a thread that has no track go to the first track.
std::map<const Track*, std::vector<const Allocation*>> deal_allocations(const Selection& selection,
                                                                        const Tracks& tracks) {
  std::map<const Track*, std::vector<const Allocation*>> dealt;
  for (const Allocation* made : selection.allocations()) {
    if (tracks.begin() == tracks.end() || !selection.counts_as(Measure::kAllocated, *made))
      continue;
    const auto own = std::ranges::find(tracks, made->worker, &Track::worker);
    dealt[&*(made->worker && own != tracks.end() ? own : tracks.begin())].push_back(made);
  }
  return dealt;
}

}  // namespace

void export_firefox(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), options.style());
  Grouping by = options.by;
  if (std::ranges::count(by, Dimension::kState, &Dimension::kind) == 0)
    by.insert(by.begin(), Dimension::kState);
  std::set<std::uint32_t> tids = {0};
  std::map<const ProcessInfo*, std::size_t> first_threads;
  const Tracks tracks(selection, Layout::kWorkersAndNames, kMostNames);
  const auto allocations = deal_allocations(selection, tracks);
  Schemas schemas;
  Json json(out);
  json.object([&] {
    json.key("libs").array([] {});
    json.key("threads").array([&] {
      for (const Track& track : tracks) {
        FrameTree tree(selection, stacks, by, FrameTree::Detail::kAddresses);
        first_threads.try_emplace(&or_first(selection, track.process), tids.size() - 1);
        json.object([&] {
          describe_thread(json, selection, track, tids);
          ThreadWriter writer(json, stacks, tree, track, schemas);
          if (allocations.contains(&track))
            writer.write_allocations(selection, allocations.at(&track));
          writer.write_tables();
        });
      }
    });
    json.key("counters").array([&] {
      for (const Counter& counter : counters_and_live_bytes(selection)) {
        // The format attaches each counter to a thread, so the first of its process is used.
        const auto thread = first_threads.find(&or_first(selection, counter.process));
        if (thread == first_threads.end()) continue;
        json.object([&] { write_counter(json, counter, thread->first->pid, thread->second); });
      }
    });
    json.key("meta").object([&] { write_meta(json, selection.profile(), schemas); });
  });
}

}  // namespace fiberscope
