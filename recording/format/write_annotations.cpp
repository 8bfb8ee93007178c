// The Writer's records for what is in annotations.hpp.
#include "message.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope {

std::uint32_t Writer::text_number(const std::string& text) {
  if (full_) return 0;
  const auto [entry, added] = texts_.try_emplace(text, static_cast<std::uint32_t>(texts_.size()));
  if (added) append_to_payload(payload_, RecordKind::kText, text);
  return entry->second;
}

template <typename SomeMessage>
void Writer::encode(const EventOrigin& origin, SomeMessage& record) {
  using namespace origin_field;
  record.step(kCyclesStep, last_.origin, origin.cycles)
      .number(kWorker, plus_one(origin.worker))
      .step(kTaskStep, last_.origin_task, origin.task)
      .number(kLabelSet, origin.label_set)
      .number(kStack, origin.stack)
      .number(kEnd, origin.end);
}

std::uint32_t Writer::add(const LabelSet& label_set) {
  using namespace field::label_set;
  LargeMessage record;
  record.number(kId, next_id(last_label_set_));
  if (!label_set.phase.empty()) record.text(kPhase, label_set.phase);
  for (const std::string& zone : label_set.zones) record.text(kZone, zone);
  for (const auto& [key, value] : label_set.labels)
    record.text(kLabelKey, key).text(kLabelValue, value);
  append_record(RecordKind::kLabelSet, record.view());
  return last_label_set_;
}

void Writer::add(const Marker& marker) {
  using namespace field::marker;
  LargeMessage record;
  encode(marker, record);
  record.number(kName, text_number(marker.name));
  if (marker.until) {
    record
        .always(kLength, static_cast<std::uint64_t>(*marker.until) -
                             static_cast<std::uint64_t>(marker.cycles))
        .number(kEndWorker, plus_one(marker.end_worker));
  }
  for (const auto& [key, value] : marker.fields) {
    if (record.is_nearly_full()) break;
    record.always(kKey, text_number(key));
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      record.number(kInteger, protozero::encode_zigzag64(*integer));
    } else if (const auto* number = std::get_if<double>(&value)) {
      record.always(kNumber, std::bit_cast<std::uint64_t>(*number));
    } else if (const auto* flag = std::get_if<bool>(&value)) {
      record.always(kFlag, *flag);
    } else {
      record.text(kText, std::get<std::string>(value));
    }
  }
  append_record(RecordKind::kMarker, record.view());
}

void Writer::add_counter(const std::string& name, CounterValue value) {
  using namespace field::counter;
  SmallMessage record;
  record.step(kCyclesStep, last_.counter, value.cycles)
      .number(kName, text_number(name))
      .number(kValue, std::bit_cast<std::uint64_t>(value.value));
  append_record(RecordKind::kCounter, record.view());
}

void Writer::add(const Allocation& allocation) {
  using namespace field::allocation;
  SmallMessage record;
  encode(allocation, record);
  record.step(kIdStep, last_.allocation, allocation.id)
      .number(kSize, allocation.size)
      .number(kWeightBytes, allocation.weight_bytes)
      .number(kUntracked, allocation.untracked);
  append_record(RecordKind::kAllocation, record.view());
}

void Writer::add(const Free& free) {
  SmallMessage record;
  encode(free, record);
  record.step(field::free::kIdStep, last_.allocation, free.allocation);
  append_record(RecordKind::kFree, record.view());
}

void Writer::add_symbol(Location location, const std::string& function, const std::string& file,
                        std::uint32_t line) {
  const std::array<std::uint32_t, 3> packed = {text_number(function), text_number(file), line};
  append_record(RecordKind::kSymbol, encode_symbol(location, packed));
}

}  // namespace fiberscope
