// The Writer's records for what is in annotations.hpp.
#include "fields.hpp"
#include "message.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope {

std::uint32_t Writer::text_number(const std::string& text) {
  if (full_) return 0;
  const auto [entry, added] = texts_.try_emplace(text, static_cast<std::uint32_t>(texts_.size()));
  if (added) protozero::pbf_writer(payload_).add_string(field::chunk::kText, text);
  return entry->second;
}

template <typename SomeMessage>
void Writer::encode(const EventOrigin& occasion, SomeMessage& record) {
  using namespace field::occasion;
  record.step(kCyclesStep, last_.occasion, occasion.cycles)
      .number(kWorker, plus_one(occasion.worker))
      .step(kTaskStep, last_.occasion_task, occasion.task)
      .number(kContext, occasion.context)
      .number(kStack, occasion.stack)
      .number(kEnd, occasion.end);
}

std::uint32_t Writer::add(const LabelSet& context) {
  using namespace field::context;
  LargeMessage record;
  record.number(kId, next_id(last_context_));
  if (!context.phase.empty()) record.text(kPhase, context.phase);
  for (const std::string& zone : context.zones) record.text(kZone, zone);
  for (const auto& [key, value] : context.labels)
    record.text(kLabelKey, key).text(kLabelValue, value);
  append_record(field::chunk::kContext, record.view());
  return last_context_;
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
  append_record(field::chunk::kMarker, record.view());
}

void Writer::add_counter(const std::string& name, CounterValue value) {
  using namespace field::counter;
  SmallMessage record;
  record.step(kCyclesStep, last_.counter, value.cycles)
      .number(kName, text_number(name))
      .number(kValue, std::bit_cast<std::uint64_t>(value.value));
  append_record(field::chunk::kCounter, record.view());
}

void Writer::add(const Allocation& allocation) {
  using namespace field::allocation;
  SmallMessage record;
  encode(allocation, record);
  record.step(kIdStep, last_.allocation, allocation.id)
      .number(kSize, allocation.size)
      .number(kWeightBytes, allocation.weight_bytes)
      .number(kUntracked, allocation.untracked);
  append_record(field::chunk::kAllocation, record.view());
}

void Writer::add(const Free& free) {
  SmallMessage record;
  encode(free, record);
  record.step(field::allocation::kIdStep, last_.allocation, free.allocation);
  append_record(field::chunk::kFree, record.view());
}

void Writer::add_symbol(Location location, const std::string& function, const std::string& file,
                        std::uint32_t line) {
  const std::array<std::uint32_t, 3> packed = {text_number(function), text_number(file), line};
  append_record(field::chunk::kSymbol, encode_symbol(location, packed));
}

}  // namespace fiberscope
