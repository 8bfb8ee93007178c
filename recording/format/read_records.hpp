// Decodes one record at a time. Each function throws protozero::exception if it is malformed.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "recording/profile.hpp"
#include "recording/thread_mask.hpp"

namespace fiberscope {

// Later records repeat a name at little cost in the file, so a long one could fill memory.
inline constexpr std::size_t kLongestName = 255;

// One field of a message. Asking for the wrong kind gives zero or nothing, as for a missing field.
struct Field {
  std::uint32_t tag = 0;
  std::uint64_t number = 0;
  std::string_view bytes;

  template <typename T>
  void into(T& out) const {
    if constexpr (std::is_same_v<T, std::string>) {
      out = bytes;
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      out.emplace_back(bytes);
    } else if constexpr (std::is_same_v<T, ThreadMask>) {
      out = bytes.empty() ? ThreadMask() : ThreadMask(bytes);
    } else if constexpr (std::is_same_v<T, double>) {
      out = std::bit_cast<double>(number);
    } else if constexpr (std::is_same_v<T, std::optional<WorkerId>>) {
      out = worker();
    } else {
      out = static_cast<T>(number);
    }
  }
  // A worker is written as its id plus one where it may be absent.
  [[nodiscard]] std::optional<WorkerId> worker() const {
    return number == 0 ? std::nullopt : std::optional(static_cast<WorkerId>(number - 1));
  }
  [[nodiscard]] std::vector<std::uint64_t> packed() const;
};

template <typename Visit>
void for_each_field(std::string_view message, Visit visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    Field field{reader.tag(), 0, {}};
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field.number = reader.get_uint64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.bytes = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    visit(field);
  }
}

template <typename Enum>
Enum known_or(std::uint64_t number, Enum fallback) {
  return number < static_cast<std::uint64_t>(Enum::kCount) ? static_cast<Enum>(number) : fallback;
}

template <typename T>
T after_step(T base, const Field& step) {
  return static_cast<T>(static_cast<std::uint64_t>(base) +
                        static_cast<std::uint64_t>(protozero::decode_zigzag64(step.number)));
}

// The way back from encode_plain(). Members whose fields are absent keep the values in `record`.
template <typename Record>
Record read_plain(std::string_view message, Record record = {}) {
  for_each_field(message, [&](const Field& field) {
    Record::Schema::for_each_member(record, [&](std::uint32_t tag, auto& member) {
      if (tag == field.tag) field.into(member);
    });
  });
  return record;
}

RunInfo read_run(std::string_view record);
TaskInfo read_task(std::string_view record, const TaskInfo& before);
std::pair<std::uint32_t, WaitInfo> read_wait(std::string_view record);
TraceEvent read_event(std::string_view record, const TraceEvent& before);
// Sets `file_node`, and leaves `stack` to the caller.
SuspectStack read_suspect_stack(std::string_view record);
// `before` is the previous sample of the chunk. The stack is left as the file's id.
Sample read_sample(std::string_view record, const Sample& before);
// `texts` maps the chunk's own text numbers to the table's.
void read_symbol(std::string_view record, const std::vector<std::uint32_t>& texts,
                 SymbolTable& symbols);

}  // namespace fiberscope
