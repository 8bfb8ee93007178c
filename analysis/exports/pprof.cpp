// pprof's profile.proto. Repeated fields may be interleaved, so each string, function and location
// is written when it is first needed and nothing is held back.
#include <algorithm>
#include <array>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "analysis/exports.hpp"
#include "analysis/pair_map.hpp"
#include "analysis/reports.hpp"
#include "gzip.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

namespace top {
enum { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kString };
enum { kTimeNanos = 9, kDurationNanos, kPeriodType, kPeriod, kComment, kDefaultType };
}  // namespace top
namespace value_type {
enum { kType = 1, kUnit };
}
namespace sample {
enum { kLocations = 1, kValues, kLabel };
}
namespace label {
enum { kKey = 1, kText, kNumber };
}
namespace mapping {
enum {
  kId = 1,
  kStart,
  kLimit,
  kOffset,
  kFile,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlines
};
}
namespace location {
enum { kId = 1, kMapping, kAddress, kLine };
}
namespace line {
enum { kFunction = 1, kLine };
}
namespace function {
enum { kId = 1, kName, kSystemName, kFile };
}

constexpr std::array<std::string_view, 10> kOwnLabels = {
    "", "bytes", "phase", "pid", "state", "task", "task_name", "wait_reason", "worker", "zone"};

// A message of numbers, most of which index the strings.
std::string numbers(
    std::initializer_list<std::pair<protozero::pbf_tag_type, std::uint64_t>> fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const auto& [tag, number] : fields) {
    if (number != 0) writer.add_uint64(tag, number);
  }
  return bytes;
}

class PprofWriter {
 public:
  PprofWriter(Output& out, const Selection& selection, const ExportOptions& options)
      : gzip_(out),
        selection_(selection),
        profile_(selection.profile()),
        stacks_(profile_, options.style()) {}

  void write() {
    add(top::kString, "");
    write_header();
    for (const auto& entry : profile_.modules) write_mapping(entry.second);
    if (selection_.is_of_bytes()) {
      for (const Allocation* made : selection_.allocations()) write_allocation(*made);
    } else {
      for_each_sample(selection_, [&](const Sample& sample) {
        write_sample(sample, std::array{sample.attempts(), sample.weight_ns});
      });
    }
    gzip_.write(pending_);
    gzip_.finish();
  }

 private:
  void add(protozero::pbf_tag_type tag, std::string_view bytes) {
    protozero::pbf_writer(pending_).add_bytes(tag, bytes.data(), bytes.size());
    if (pending_.size() < 65536) return;
    gzip_.write(pending_);
    pending_.clear();
  }

  std::uint32_t text(std::string_view text) {
    const std::size_t known = strings_.text_count();
    const std::uint32_t index = strings_.intern(text);
    if (index == known) add(top::kString, valid_utf8(text));
    return index;
  }

  void write_header() {
    const auto type = [&](const char* name, const char* unit) {
      return numbers({{value_type::kType, text(name)}, {value_type::kUnit, text(unit)}});
    };
    if (selection_.is_of_bytes()) {
      add(top::kSampleType, type("alloc_objects", "count"));
      add(top::kSampleType, type("alloc_space", "bytes"));
      add(top::kSampleType, type("inuse_objects", "count"));
      add(top::kSampleType, type("inuse_space", "bytes"));
      add(top::kPeriodType, type("space", "bytes"));
      const bool live = selection_.filter().measure == Measure::kLive;
      pending_ += numbers({{top::kDefaultType, text(live ? "inuse_space" : "alloc_space")},
                           {top::kPeriod, profile_.run.alloc_interval}});
    } else {
      add(top::kSampleType, type("samples", "count"));
      add(top::kSampleType, type("wall", "nanoseconds"));
      add(top::kPeriodType, type("wall", "nanoseconds"));
      pending_ += numbers({{top::kPeriod, profile_.header.period_ns}});
    }
    const std::uint32_t command = text(printable(ProcessInfo::of(profile_).command));
    pending_ += numbers({{top::kTimeNanos, profile_.run.start_unix_ns},
                         {top::kDurationNanos, profile_.duration_ns()},
                         {top::kComment, command}});
    for (const std::string& warning : warnings_about(profile_)) {
      const std::uint32_t comment = text(printable(warning));
      pending_ += numbers({{top::kComment, comment}});
    }
  }

  // The executable has the lowest id, and so comes first as pprof expects. The flags keep pprof
  // from looking up names again, in files that may have changed.
  void write_mapping(const ModuleInfo& module) {
    if (module.id == 0) return;
    add(top::kMapping, numbers({{mapping::kId, module.id},
                                {mapping::kStart, module.code_low},
                                {mapping::kLimit, module.code_high},
                                {mapping::kOffset, module.code_low - module.bias},
                                {mapping::kFile, text(printable(module.path))},
                                {mapping::kBuildId, text(to_hex(module.build_id))},
                                {mapping::kHasFunctions, 1},
                                {mapping::kHasFiles, 1},
                                {mapping::kHasLines, 1},
                                {mapping::kHasInlines, 1}}));
  }

  // In pprof a function has one file, and pprof prints names to a terminal as they are.
  std::uint32_t function_of(const StackFrame& frame) {
    const auto [id, is_new] = functions_.try_emplace(
        {frame.function, frame.file}, static_cast<std::uint32_t>(functions_.size() + 1));
    if (!is_new) return id->second;
    const std::string name = printable(stacks_.name(frame.function));
    const std::string brief = stacks_.brief_name(frame.function);
    // pprof would cut a name that equals its system name, and mistakes operator< for a template.
    add(top::kFunction,
        numbers({{function::kId, id->second},
                 {function::kName, text(brief)},
                 {function::kSystemName, brief == name ? 0 : text(name)},
                 {function::kFile, text(printable(profile_.symbols.text(frame.file)))}}));
    return id->second;
  }

  // The frames are at one address, innermost first.
  std::uint32_t location_of(std::span<const StackFrame> frames) {
    const auto [id, is_new] =
        locations_.try_emplace({frames.front().site, frames.back().site},
                               static_cast<std::uint32_t>(locations_.size() + 1));
    if (!is_new) return id->second;
    const Location at = stacks_.location(frames.front());
    const auto module = profile_.modules.find(at.module);
    const bool mapped = at.module != 0 && module != profile_.modules.end();
    std::string bytes =
        numbers({{location::kId, id->second},
                 {location::kMapping, mapped ? at.module : 0},
                 {location::kAddress, at.address + (mapped ? module->second.bias : 0)}});
    for (const StackFrame& frame : frames) {
      protozero::pbf_writer(bytes).add_bytes(
          location::kLine,
          numbers({{line::kFunction, function_of(frame)}, {line::kLine, frame.line}}));
    }
    add(top::kLocation, bytes);
    return id->second;
  }

  void find_locations(std::span<const StackFrame> frames) {
    ids_.clear();
    while (!frames.empty()) {
      std::size_t count = 1;
      while (count < frames.size() && frames[count - 1].inlined &&
             frames[count].site > frames[count - 1].site &&
             stacks_.location(frames[count]) == stacks_.location(frames[0])) {
        ++count;
      }
      ids_.push_back(location_of(frames.first(count)));
      frames = frames.subspan(count);
    }
  }

  // Ids are texts too, because pprof loses a numeric label of zero.
  void write_labels(protozero::pbf_writer& writer, const Sample& sample) {
    const auto add_label = [&](std::string_view key, std::string_view value) {
      if (value.empty()) return;
      writer.add_bytes(sample::kLabel,
                       numbers({{label::kKey, text(key)}, {label::kText, text(value)}}));
    };
    if (!selection_.is_of_bytes()) add_label("state", name_of(sample.state));
    if (const ProcessInfo* process = process_of(selection_.processes(), sample)) {
      add_label("pid", fmt::to_string(process->pid));
    }
    if (sample.worker)
      add_label("worker", fmt::to_string(static_cast<std::uint32_t>(*sample.worker)));
    if (sample.task != TaskId{}) {
      add_label("task", fmt::to_string(static_cast<std::uint64_t>(sample.task)));
      add_label("task_name", printable(profile_.task_name(sample.task)));
    } else if (shown_task(sample) == kUnknownTask) {
      add_label("task_name", task_kind(profile_, kUnknownTask));
    }
    if (const auto wait = profile_.waits.find(sample.wait); wait != profile_.waits.end()) {
      add_label("wait_reason", printable(wait->second.reason));
    }
    add_label("phase", printable(profile_.phase(sample.label_set, sample.worker)));
    const LabelSet& label_set = profile_.label_set(sample.label_set);
    for (const std::string& zone : label_set.zones) add_label("zone", printable(zone));
    for (const auto& [key, value] : label_set.labels) {
      const bool is_taken = std::ranges::count(kOwnLabels, key) != 0;
      add_label((is_taken ? "label:" : "") + printable(key), printable(value));
    }
  }

  // Counts must be whole, so each stack carries on what rounding has left over.
  void write_allocation(const Allocation& made) {
    std::array<std::uint64_t, 4> values{};
    std::size_t first = 0;
    for (const Measure measure : {Measure::kAllocated, Measure::kLive}) {
      if (selection_.counts_as(measure, made)) {
        double& carried = carried_[{made.stack, measure}];
        carried +=
            std::min(1e18, static_cast<double>(made.weight_bytes) / static_cast<double>(made.size));
        const double whole = std::floor(carried + 0.5);
        carried -= whole;
        values[first] = static_cast<std::uint64_t>(whole);
        values[first + 1] = made.weight_bytes;
      }
      first += 2;
    }
    if (values != decltype(values){}) write_sample(as_sample(made), values, made.size);
  }

  void write_sample(const Sample& sample, std::span<const std::uint64_t> values,
                    std::uint64_t size = 0) {
    find_locations(stacks_.frames(StackKey::of(sample)));
    record_.clear();
    protozero::pbf_writer writer(record_);
    writer.add_packed_uint32(sample::kLocations, ids_.begin(), ids_.end());
    writer.add_packed_uint64(sample::kValues, values.begin(), values.end());
    if (!is_overflow(sample)) write_labels(writer, sample);
    if (size != 0)
      writer.add_bytes(sample::kLabel,
                       numbers({{label::kKey, text("bytes")}, {label::kNumber, size}}));
    add(top::kSample, record_);
  }

  Gzip gzip_;
  const Selection& selection_;
  const Profile& profile_;
  Stacks stacks_;
  SymbolTable strings_;
  PairMap functions_;
  PairMap locations_;
  std::map<std::pair<StackId, Measure>, double> carried_;
  std::string pending_;
  std::string record_;
  std::vector<std::uint32_t> ids_;
};

}  // namespace

void export_pprof(Output& out, const Selection& selection, const ExportOptions& options) {
  if (out.is_terminal()) throw UserError("a pprof file is not text; give -o FILE");
  PprofWriter(out, selection, options).write();
}

}  // namespace fiberscope
