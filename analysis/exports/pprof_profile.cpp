#include "analysis/pprof_profile.hpp"

#include <algorithm>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "analysis/labels.hpp"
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

void add_field(std::string& message, protozero::pbf_tag_type tag, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(tag, bytes.data(), bytes.size());
}

// Whole pages, as the kernel lists them. The flags keep pprof from looking up names again, in files
// that may have changed.
std::string mapping_fields(const ModuleInfo& module, std::uint64_t bias, std::uint32_t path,
                           std::uint32_t build_id) {
  constexpr std::uint64_t kPageMask = 4095;
  const std::uint64_t offset = module.code_offset.value_or(module.code_low - module.bias);
  const std::uint64_t shift = bias - module.bias;
  return numbers({{mapping::kStart, (module.code_low + shift) & ~kPageMask},
                  {mapping::kLimit, (module.code_high + shift + kPageMask) & ~kPageMask},
                  {mapping::kOffset, offset - std::min(offset, module.code_low & kPageMask)},
                  {mapping::kFile, path},
                  {mapping::kBuildId, build_id},
                  {mapping::kHasFunctions, 1},
                  {mapping::kHasFiles, 1},
                  {mapping::kHasLines, 1},
                  {mapping::kHasInlines, 1}});
}

// Stores keep the keys that begin with two underscores to themselves.
std::string as_identifier(std::string key) {
  std::ranges::replace_if(
      key, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return key.empty() || std::isalpha(key.front()) == 0 ? "label_" + key : key;
}

}  // namespace

PprofHeader PprofHeader::of_heap(bool defaults_to_live, std::uint64_t interval) {
  return {.sample_types = {{"alloc_objects", "count"},
                           {"alloc_space", "bytes"},
                           {"inuse_objects", "count"},
                           {"inuse_space", "bytes"}},
          .period_type = {"space", "bytes"},
          .period = interval,
          .default_type = defaults_to_live ? "inuse_space" : "alloc_space"};
}

PprofProfile::PprofProfile(Labels labels) : labels_(labels) { text(""); }

std::uint32_t PprofProfile::text(std::string_view text) {
  const auto [known, is_new] = texts_.try_emplace(std::string(text), texts_.size());
  if (is_new) add_field(definitions_, top::kString, valid_utf8(text));
  return known->second;
}

std::uint32_t PprofProfile::define(std::uint32_t kind, const std::string& fields) {
  auto& ids = defined_[kind];
  const auto [known, is_new] = ids.try_emplace(fields, ids.size() + 1);
  // The id is the first field of each kind.
  if (is_new) add_field(definitions_, kind, numbers({{location::kId, known->second}}) + fields);
  return known->second;
}

// Ids are texts too, because pprof loses a numeric label of zero.
void PprofProfile::add_label(std::string& row, std::string_view key, std::string_view value) {
  constexpr std::size_t kMostKeys = 16;
  constexpr std::size_t kLongest = 200;
  if (value.empty()) return;
  std::string cut;
  if (labels_ == Labels::kBounded) {
    auto values = label_values_.find(key);
    const bool is_own = std::ranges::count(kOwnLabels, key) != 0;
    if (values == label_values_.end()) {
      if (!is_own && label_values_.size() >= kMostKeys) return;
      values = label_values_.try_emplace(std::string(key)).first;
    }
    if (value.size() > kLongest) value = cut = fit(value, kLongest);
    if (!values->second.contains(value)) {
      if (values->second.size() < kMostLabelValues) {
        values->second.emplace(value);
      } else {
        value = "(other)";
      }
    }
  }
  const std::uint32_t key_index = text(key);
  add_field(row, sample::kLabel, numbers({{label::kKey, key_index}, {label::kText, text(value)}}));
}

void PprofProfile::write(Output& out, const PprofHeader& header) {
  const auto type = [&](const PprofHeader::Type& one) {
    return numbers({{value_type::kType, text(one.first)}, {value_type::kUnit, text(one.second)}});
  };
  std::string bytes = numbers({{top::kTimeNanos, header.start_unix_ns},
                               {top::kDurationNanos, header.duration_ns},
                               {top::kPeriod, header.period},
                               {top::kDefaultType, text(header.default_type)}});
  for (const auto& one : header.sample_types) add_field(bytes, top::kSampleType, type(one));
  add_field(bytes, top::kPeriodType, type(header.period_type));
  for (const std::string& comment : header.comments) {
    bytes += numbers({{top::kComment, text(printable(comment))}});
  }
  Gzip gzip(out);
  gzip.write(definitions_);

  std::vector<const std::string*> in_order(rows_.size());
  for (const auto& [row, index] : rows_) in_order[index] = &row;
  // Each sample carries on what rounding has left over, so that the totals are right.
  Values carried{};
  std::vector<std::int64_t> whole(header.sample_types.size());
  for (std::size_t index = 0; index < in_order.size(); ++index) {
    for (std::size_t column = 0; column < whole.size(); ++column) {
      carried.at(column) += std::clamp(values_[index].at(column), -9e18L, 9e18L);
      whole[column] = values_[index].at(column) == 0 ? 0 : std::llround(carried.at(column));
      carried.at(column) -= static_cast<long double>(whole[column]);
    }
    if (values_[index] == Values{}) continue;
    std::string record = *in_order[index];
    protozero::pbf_writer(record).add_packed_int64(sample::kValues, whole.begin(), whole.end());
    add_field(bytes, top::kSample, record);
    if (bytes.size() >= 65536) gzip.write(std::exchange(bytes, {}));
  }
  gzip.write(bytes);
  gzip.finish();
}

// The executable has the lowest id, and so comes first as pprof expects.
PprofProfile::Source::Source(PprofProfile& to, const Selection& selection, StackStyle style)
    : to_(to),
      selection_(selection),
      profile_(selection.profile()),
      stacks_(profile_, std::move(style)) {
  for (const auto& [id, module] : profile_.modules) {
    if (id == 0) continue;
    const std::uint32_t path = to_.text(printable(module.path));
    mappings_[id] = to_.define(top::kMapping, mapping_fields(module, bias_of(module), path,
                                                             to_.text(to_hex(module.build_id))));
  }
}

// With the addresses that code has in its file, all runs of a program share their stacks.
std::uint64_t PprofProfile::Source::bias_of(const ModuleInfo& module) const {
  return to_.labels_ == Labels::kBounded ? 0 : module.bias;
}

// In pprof a function has one file, and pprof prints names to a terminal as they are.
std::uint32_t PprofProfile::Source::function_of(const StackFrame& frame) {
  std::uint32_t& id = functions_[{frame.function, frame.file}];
  if (id != 0) return id;
  const std::string name = printable(stacks_.name(frame.function));
  const std::string brief = stacks_.brief_name(frame.function);
  // pprof would cut a name that equals its system name, and mistakes operator< for a template.
  return id = to_.define(
             top::kFunction,
             numbers({{function::kName, to_.text(brief)},
                      {function::kSystemName, brief == name ? 0 : to_.text(name)},
                      {function::kFile, to_.text(printable(profile_.symbols.text(frame.file)))}}));
}

// The frames are at one address, innermost first.
std::uint32_t PprofProfile::Source::location_of(std::span<const StackFrame> frames) {
  std::uint32_t& id = locations_[{frames.front().site, frames.back().site}];
  if (id != 0) return id;
  const Location at = stacks_.location(frames.front());
  const auto mapped = mappings_.find(at.module);
  std::string fields =
      mapped == mappings_.end()
          ? numbers({{location::kAddress, at.address}})
          : numbers({{location::kMapping, mapped->second},
                     {location::kAddress, at.address + bias_of(profile_.modules.at(at.module))}});
  for (const StackFrame& frame : frames) {
    add_field(fields, location::kLine,
              numbers({{line::kFunction, function_of(frame)}, {line::kLine, frame.line}}));
  }
  return id = to_.define(top::kLocation, fields);
}

const std::string& PprofProfile::Source::locations_of(StackKey key) {
  const auto [known, is_new] = stack_fields_.try_emplace(key.packed());
  if (!is_new) return known->second;
  std::vector<std::uint32_t> ids;
  for (std::span<const StackFrame> frames = stacks_.frames(key); !frames.empty();) {
    std::size_t count = 1;
    while (count < frames.size() && frames[count - 1].inlined &&
           frames[count].site > frames[count - 1].site &&
           stacks_.location(frames[count]) == stacks_.location(frames[0])) {
      ++count;
    }
    ids.push_back(location_of(frames.first(count)));
    frames = frames.subspan(count);
  }
  protozero::pbf_writer(known->second)
      .add_packed_uint32(sample::kLocations, ids.begin(), ids.end());
  return known->second;
}

void PprofProfile::Source::add_labels(std::string& row, const Sample& sample) {
  const auto add = [&](std::string_view key, std::string_view value) {
    to_.add_label(row, key, value);
  };
  const bool is_bounded = to_.labels_ == Labels::kBounded;
  if (!selection_.is_of_bytes()) add("state", name_of(sample.state));
  if (const ProcessInfo* process =
          is_bounded ? nullptr : process_of(selection_.processes(), sample)) {
    add("pid", fmt::to_string(process->pid));
  }
  if (sample.worker && !is_bounded) {
    add("worker", fmt::to_string(static_cast<std::uint32_t>(*sample.worker)));
  }
  if (sample.task != TaskId{}) {
    if (to_.labels_ == Labels::kAll)
      add("task", fmt::to_string(static_cast<std::uint64_t>(sample.task)));
    add("task_name", printable(profile_.task_name(sample.task)));
  } else if (shown_task(sample) == kUnknownTask) {
    add("task_name", task_kind(profile_, kUnknownTask));
  }
  if (const auto wait = profile_.waits.find(sample.wait); wait != profile_.waits.end()) {
    add("wait_reason", printable(wait->second.reason));
  }
  add("phase", printable(profile_.phase(sample.label_set, sample.worker)));
  const LabelSet& label_set = profile_.label_set(sample.label_set);
  if (!label_set.zones.empty())
    add("zone", printable(fmt::to_string(fmt::join(label_set.zones, " / "))));
  std::set<std::string> keys;
  for (const auto& [given, value] : label_set.labels) {
    std::string key = is_bounded ? as_identifier(given) : printable(given);
    if (std::ranges::count(kOwnLabels, key) != 0) key.insert(0, is_bounded ? "label_" : "label:");
    if (keys.insert(key).second) add(key, printable(value));
  }
}

void PprofProfile::Source::add(const Sample& sample, const Values& values,
                               std::uint64_t bytes_label) {
  if (values == Values{}) return;
  std::string row = locations_of(StackKey::of(sample));
  if (!is_overflow(sample)) add_labels(row, sample);
  if (bytes_label != 0) {
    add_field(row, sample::kLabel,
              numbers({{label::kKey, to_.text("bytes")}, {label::kNumber, bytes_label}}));
  }
  if (to_.labels_ == Labels::kBounded && to_.rows_.size() >= to_.most_rows_ &&
      !to_.rows_.contains(row)) {
    const StackFrame mark = stacks_.mark("too many stacks");
    row = numbers({{sample::kLocations, location_of({&mark, 1})}});
  }
  const auto [known, is_new] = to_.rows_.try_emplace(std::move(row), to_.values_.size());
  if (is_new) to_.values_.emplace_back();
  Values& sums = to_.values_[known->second];
  std::ranges::transform(sums, values, sums.begin(), std::plus{});
}

void PprofProfile::Source::add(const Allocation& made, int allocated, int live) {
  const auto bytes = static_cast<long double>(made.weight_bytes);
  const long double objects = std::min(1e18L, bytes / static_cast<long double>(made.size));
  // Sizes are without number.
  add(as_sample(made), {allocated * objects, allocated * bytes, live * objects, live * bytes},
      to_.labels_ == Labels::kBounded ? 0 : made.size);
}

}  // namespace fiberscope
