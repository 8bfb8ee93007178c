// Builds one small protocol-buffer message on the stack. Numbers that are zero are left out.
#pragma once

#include <array>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

#include "recording/events.hpp"
#include "recording/format/chunk.hpp"

namespace fiberscope {

template <std::size_t kCapacity>
class Message {
 public:
  template <typename T>
  Message& number(std::uint32_t field, T value) {
    return static_cast<std::uint64_t>(value) == 0 ? *this : always(field, value);
  }

  template <typename T>
  Message& always(std::uint32_t field, T value) {
    varint(field << 3);
    varint(static_cast<std::uint64_t>(value));
    return *this;
  }

  // Moves `last` on to `value`.
  template <typename T>
  Message& step(std::uint32_t field, T& last, T value) {
    const std::uint64_t difference =
        static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(last);
    last = value;
    return number(field, protozero::encode_zigzag64(static_cast<std::int64_t>(difference)));
  }

  // Cut to what fits, leaving room for a dozen numbers.
  Message& text(std::uint32_t field, std::string_view value) {
    if (is_nearly_full()) return *this;
    value = value.substr(0, kCapacity - kReserve - size_);
    varint(field << 3 | 2);
    varint(value.size());
    size_ += value.copy(bytes_.data() + size_, value.size());
    return *this;
  }

  [[nodiscard]] bool is_nearly_full() const { return size_ + kReserve >= kCapacity; }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  static constexpr std::size_t kReserve = 160;

  void varint(std::uint64_t value) {
    size_ +=
        static_cast<std::size_t>(protozero::add_varint_to_buffer(bytes_.data() + size_, value));
  }

  std::size_t size_ = 0;
  std::array<char, kCapacity> bytes_;
};

using SmallMessage = Message<256>;
using LargeMessage = Message<10240>;  // The largest marker fits.

inline std::uint64_t plus_one(std::optional<WorkerId> worker) {
  return worker ? static_cast<std::uint64_t>(*worker) + 1 : 0;
}

// Zero means none, even in a run so long that the ids come round again.
inline std::uint32_t next_id(std::uint32_t& last) { return last = std::max(last + 1, 1U); }

// `packed` has the text numbers of a function and its file, and the line, for each frame.
std::string encode_symbol(Location location, std::span<const std::uint32_t> packed);

inline std::string chunk_of(std::uint32_t type, std::string_view record) {
  std::string payload;
  protozero::pbf_writer(payload).add_message(type, record.data(), record.size());
  std::string chunk;
  append_chunk(chunk, payload);
  return chunk;
}

}  // namespace fiberscope
