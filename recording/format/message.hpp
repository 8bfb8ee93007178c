// Builds one protocol-buffer message on the stack, for the records that are too frequent or too
// irregular for encode_plain(). Numbers that are zero are left out.
#pragma once

#include <array>
#include <protozero/varint.hpp>

#include "recording/format/plain.hpp"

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
    tag(field, WireType::kVarint);
    varint(static_cast<std::uint64_t>(value));
    return *this;
  }

  // Writes the difference from `last`, and then sets `last` to `value`.
  template <typename T>
  Message& step(std::uint32_t field, T& last, T value) {
    const std::uint64_t difference =
        static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(last);
    last = value;
    return number(field, protozero::encode_zigzag64(static_cast<std::int64_t>(difference)));
  }

  // Cut to what fits, leaving kReserve bytes free.
  Message& text(std::uint32_t field, std::string_view value) {
    if (is_nearly_full()) return *this;
    value = cut_utf8(value, kCapacity - kReserve - size_);
    tag(field, WireType::kBytes);
    varint(value.size());
    size_ += value.copy(bytes_.data() + size_, value.size());
    return *this;
  }

  [[nodiscard]] bool is_nearly_full() const { return size_ + kReserve >= kCapacity; }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  // Numbers are written unchecked. This is room for a dozen, of at most 12 bytes with their tags.
  static constexpr std::size_t kReserve = 160;

  enum class WireType : std::uint8_t { kVarint = 0, kBytes = 2 };

  void tag(std::uint32_t field, WireType type) { varint(field << 3 | static_cast<unsigned>(type)); }

  void varint(std::uint64_t value) {
    size_ +=
        static_cast<std::size_t>(protozero::add_varint_to_buffer(bytes_.data() + size_, value));
  }

  std::size_t size_ = 0;
  std::array<char, kCapacity> bytes_;
};

using SmallMessage = Message<256>;    // For numbers, and one name of up to 63 bytes.
using LargeMessage = Message<10240>;  // A marker with 32 texts of 255 bytes fits.

// Skips zero, which means none, even in a run so long that the ids wrap around.
inline std::uint32_t next_id(std::uint32_t& last) { return last = std::max(last + 1, 1U); }

// The six fields of an EventOrigin are numbered alike in a marker, an allocation and a free.
namespace origin_field = field::free;
template <typename Fields>
constexpr bool begins_with_origin(Fields /*any*/) {
  using namespace origin_field;
  return +Fields::kCyclesStep == kCyclesStep && +Fields::kWorker == kWorker &&
         +Fields::kTaskStep == kTaskStep && +Fields::kLabelSet == kLabelSet &&
         +Fields::kStack == kStack && +Fields::kEnd == kEnd;
}
static_assert(begins_with_origin(field::marker::kName));
static_assert(begins_with_origin(field::allocation::kSize));

// The low three bits of a sample's flags hold its state.
inline constexpr std::uint64_t kSampleStateMask = 7;

// Where a chunk that the command appends is ended: far below kMaxChunkPayload, whatever the size of
// the record that crosses it.
inline constexpr std::size_t kAppendedChunkBytes = std::size_t{1} << 20;

// `packed` has the text numbers of a function and its file, and the line, for each frame.
std::string encode_symbol(Location location, std::span<const std::uint32_t> packed);

}  // namespace fiberscope
