// The Firefox Profiler's processed format, which unlike its gecko format has weights. The profiler
// upgrades old versions as it loads them.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "analysis/markers.hpp"
#include "frame_tree.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

constexpr int kProcessedVersion = 55;
constexpr int kGeckoVersion = 31;
constexpr std::size_t kMostNames = 32;
enum MarkerPhase : std::uint8_t { kInstant, kInterval };

// After "other" come the states, in their order. A frame without a category has its caller's.
constexpr std::array kColours = {"grey", "blue", "transparent", "orange", "purple", "green"};
static_assert(kColours.size() == static_cast<std::size_t>(TaskState::kCount) + 1);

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

// The profiler shows only the fields of a marker that its type's schema lists.
class Schemas {
 public:
  // Adds the type and the fields to an open object.
  void write_payload(Json& json, const Profile& profile, const Marker& marker) {
    Fields fields;
    for (const MarkerField& field : marker.fields) {
      const auto* integer = std::get_if<std::int64_t>(&field.value);
      json.key(key_of(fields.size()));
      // The profiler would round what JavaScript cannot hold, and show few digits of a fraction.
      constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;
      const bool is_exact =
          integer != nullptr && *integer >= -kLargestExact && *integer <= kLargestExact;
      is_exact ? json.value(*integer) : json.value(value_text(field));
      fields.emplace_back(printable(field.key), is_exact);
    }
    json.field("type", type_of(types_.try_emplace(std::move(fields), types_.size()).first->second));
    json.field("task", task_label(profile, marker.task));
    if (const std::string context = context_label(profile, as_sample(marker)); !context.empty()) {
      json.field("context", context);
    }
    if (marker.until && marker.end_worker != marker.worker) {
      json.field("ended", worker_label(profile, marker.end_worker));
    }
  }

  void write(Json& json) const {
    write_schema(json, "Task", "{marker.data.task}", {}, {"task", "pointer"});
    for (const auto& [fields, number] : types_) {
      write_schema(json, type_of(number), "{marker.name}", fields, {"task", "context", "ended"});
    }
  }

 private:
  using Fields =
      std::vector<std::pair<std::string, bool>>;  // A name, and whether it is an integer.

  // A program's own keys could be those that the profiler reserves.
  static std::string key_of(std::size_t index) { return fmt::format("field{}", index); }
  static std::string type_of(std::size_t number) { return fmt::format("Marker{}", number); }

  static void write_schema(Json& json, const std::string& type, const char* title,
                           const Fields& fields, std::initializer_list<const char*> more) {
    const auto write_field = [&](std::string_view key, std::string_view label, bool is_integer) {
      json.object([&] {
        json.field("key", key)
            .field("label", label)
            .field("format", is_integer ? "integer" : "string");
        json.field("searchable", true);
      });
    };
    json.object([&] {
      json.field("name", type).field("chartLabel", title).field("tooltipLabel", title);
      json.field("tableLabel", "{marker.data.task}");
      json.key("display").array_of(std::array{"marker-chart", "marker-table"});
      json.key("fields").array([&] {
        for (std::size_t i = 0; i < fields.size(); ++i)
          write_field(key_of(i), fields[i].first, fields[i].second);
        for (const char* key : more) write_field(key, key, false);
      });
    });
  }

  std::map<Fields, std::size_t> types_;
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
                      1 + static_cast<int>(TaskState::kRunning)});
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
      categories[stacks_.mark(name_of(static_cast<TaskState>(state))).site] = state + 1;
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

// The profiler adds up the changes, and draws a level only for the category of memory.
void write_counter(Json& json, const Counter& counter, std::uint32_t pid, std::size_t thread) {
  std::vector<std::pair<std::uint64_t, double>> changes;
  double level = 0;
  for (const Counter::Point& point : counter.points) {
    if (!std::isfinite(point.value - level)) continue;
    changes.emplace_back(point.time_ns, point.value - level);
    level = point.value;
  }
  changes.emplace_back(counter.end_ns, 0);
  json.field("name", counter.name).field("description", counter.name).field("category", "Memory");
  json.field("pid", fmt::to_string(pid)).field("mainThreadIndex", thread);
  json.key("samples").object([&] {
    Table(json, changes)
        .column("time", [](const auto& change) { return milliseconds(change.first); })
        .column("count", [](const auto& change) { return change.second; });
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
        json.field("name", i == 0 ? "other" : name_of(static_cast<TaskState>(i - 1)));
        json.field("color", kColours[i]).key("subcategories").array_of(std::array{"Other"});
      });
    }
  });
  json.key("markerSchema").array([&] { schemas.write(json); });
}

}  // namespace

void export_firefox(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), options.style());
  Grouping by = options.by;
  if (std::ranges::count(by, Dimension::kState, &Dimension::kind) == 0)
    by.insert(by.begin(), Dimension::kState);
  std::set<std::uint32_t> tids = {0};
  std::map<const ProcessInfo*, std::size_t> first_threads;
  Schemas schemas;
  Json json(out);
  json.object([&] {
    json.key("libs").array([] {});
    json.key("threads").array([&] {
      for (const Track& track : Tracks(selection, Layout::kWorkersAndNames, kMostNames)) {
        FrameTree tree(selection, stacks, by, FrameTree::Detail::kAddresses);
        first_threads.try_emplace(&or_first(selection, track.process), tids.size() - 1);
        json.object([&] {
          describe_thread(json, selection, track, tids);
          ThreadWriter(json, stacks, tree, track, schemas).write_tables();
        });
      }
    });
    json.key("counters").array([&] {
      for (const Counter& counter : counters_and_live_bytes(selection)) {
        // A counter hangs on a thread.
        const auto thread = first_threads.find(&or_first(selection, counter.process));
        if (thread == first_threads.end()) continue;
        json.object([&] { write_counter(json, counter, thread->first->pid, thread->second); });
      }
    });
    json.key("meta").object([&] { write_meta(json, selection.profile(), schemas); });
  });
}

}  // namespace fiberscope
