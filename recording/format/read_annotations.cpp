#include "read_annotations.hpp"

#include <algorithm>

#include "message.hpp"

namespace fiberscope {
namespace {

// More than any writer puts in one record. Each costs far more in memory than in the file.
constexpr std::size_t kMostItems = 128;

}  // namespace

std::string AnnotationReader::name(std::uint64_t number) const {
  if (number >= texts_.size()) return "";
  return std::string(cut_utf8(symbols_.text(texts_[number]), kLongestName));
}

template <typename Visit>
void AnnotationReader::read_origin(std::string_view record, EventOrigin& origin,
                                   Visit visit_other) {
  using namespace origin_field;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kCyclesStep: cycles_ = after_step(cycles_, field); break;
      case kWorker: origin.worker = field.worker(); break;
      case kTaskStep: task_ = after_step(task_, field); break;
      case kLabelSet: field.into(origin.label_set); break;
      case kStack: field.into(origin.stack); break;
      case kEnd: origin.end = known_or(field.number, StackEnd::kNoUnwindInfo); break;
      default: visit_other(field);
    }
  });
  origin.cycles = cycles_;
  origin.task = task_;
}

std::pair<std::uint32_t, LabelSet> AnnotationReader::label_set(std::string_view record) {
  using namespace field::label_set;
  std::uint32_t id = 0;
  LabelSet label_set;
  for_each_field(record, [&](const Field& field) {
    const std::string_view text = cut_utf8(field.bytes, kLongestName);
    if (label_set.zones.size() + label_set.labels.size() == kMostItems) return;
    switch (field.tag) {
      case kId: field.into(id); break;
      case kPhase: label_set.phase = text; break;
      case kZone: label_set.zones.emplace_back(text); break;
      case kLabelKey: label_set.labels.emplace_back(text, ""); break;
      case kLabelValue:
        if (!label_set.labels.empty()) label_set.labels.back().second = text;
    }
  });
  std::ranges::sort(label_set.labels);
  return {id, std::move(label_set)};
}

Marker AnnotationReader::marker(std::string_view record) {
  using namespace field::marker;
  Marker marker;
  std::uint64_t name_number = 0;
  std::optional<std::uint64_t> length;
  MarkerField ignored;
  MarkerField* last = &ignored;
  read_origin(record, marker, [&](const Field& field) {
    switch (field.tag) {
      case kName: name_number = field.number; break;
      case kLength: length = field.number; break;
      case kEndWorker: marker.end_worker = field.worker(); break;
      case kKey:
        last = marker.fields.size() < kMostItems ? &marker.fields.emplace_back() : &ignored;
        last->key = name(field.number);
        break;
      case kInteger: last->value = protozero::decode_zigzag64(field.number); break;
      case kNumber: last->value = std::bit_cast<double>(field.number); break;
      case kFlag: last->value = field.number != 0; break;
      case kText: last->value = std::string(field.bytes); break;
    }
  });
  marker.name = name(name_number);
  const auto start = static_cast<std::uint64_t>(marker.cycles);
  if (length) marker.until = Cycles{start + std::min(*length, ~start)};
  return marker;
}

std::pair<std::string, CounterValue> AnnotationReader::counter(std::string_view record) {
  using namespace field::counter;
  std::uint64_t name_number = 0;
  double value = 0;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kCyclesStep: counter_cycles_ = after_step(counter_cycles_, field); break;
      case kName: name_number = field.number; break;
      case kValue: value = std::bit_cast<double>(field.number); break;
    }
  });
  return {name(name_number), {counter_cycles_, value}};
}

Allocation AnnotationReader::allocation(std::string_view record) {
  using namespace field::allocation;
  Allocation allocation;
  read_origin(record, allocation, [&](const Field& field) {
    switch (field.tag) {
      case kIdStep: allocation_ = after_step(allocation_, field); break;
      case kSize: field.into(allocation.size); break;
      case kWeightBytes: field.into(allocation.weight_bytes); break;
      case kUntracked: field.into(allocation.untracked); break;
    }
  });
  allocation.id = allocation_;
  allocation.size = std::max<std::uint64_t>(allocation.size, 1);
  return allocation;
}

Free AnnotationReader::free(std::string_view record) {
  Free free;
  read_origin(record, free, [&](const Field& field) {
    if (field.tag == field::free::kIdStep) allocation_ = after_step(allocation_, field);
  });
  free.allocation = allocation_;
  return free;
}

}  // namespace fiberscope
