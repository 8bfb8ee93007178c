// Encodes a plain record: a struct that has a member for each field of its message in
// recording.proto, under the same name, and says so with `using Schema = field::NAME::Schema`.
//
// Its members must default to zero, since zeros are left out. A field that the struct lacks is a
// compile error. read_records.hpp has the way back.
#pragma once

#include <bit>

#include "base/utf8.hpp"
#include "recording/events.hpp"

namespace fiberscope {

template <typename Record>
concept PlainRecord = requires {
  Record::Schema::kRecordKind;
};

// How the format writes a worker that may be absent.
inline std::uint64_t plus_one(std::optional<WorkerId> worker) {
  return worker ? static_cast<std::uint64_t>(*worker) + 1 : 0;
}

// Every number of the format is a varint. A double is written as its bits.
template <typename T>
std::uint64_t as_varint(T value) {
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<std::uint64_t>(value);
  } else if constexpr (std::is_same_v<T, std::optional<WorkerId>>) {
    return plus_one(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

void append_number(std::string& message, std::uint32_t field, std::uint64_t value);
void append_bytes(std::string& message, std::uint32_t field, std::string_view value);

template <PlainRecord Record>
std::string encode_plain(const Record& record) {
  // Twice PATH_MAX. Without a bound, one record could make its chunk too large to be read.
  constexpr std::size_t kLongestText = 8192;
  std::string message;
  Record::Schema::for_each_member(record, [&]<typename T>(std::uint32_t field, const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      append_bytes(message, field, cut_utf8(value, kLongestText));
    } else if constexpr (std::is_same_v<T, std::optional<std::uint64_t>>) {
      if (value) append_number(message, field, *value);
    } else if (as_varint(value) != 0) {
      append_number(message, field, as_varint(value));
    }
  });
  return message;
}

inline void append_to_payload(std::string& payload, RecordKind kind, std::string_view record) {
  append_bytes(payload, static_cast<std::uint32_t>(kind), record);
}

// A whole chunk, with this record alone in it.
std::string chunk_of(RecordKind kind, std::string_view record);
template <PlainRecord Record>
std::string chunk_of(const Record& record) {
  return chunk_of(Record::Schema::kRecordKind, encode_plain(record));
}

}  // namespace fiberscope
