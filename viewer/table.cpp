#include "table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fiberscope {
namespace {

std::uint64_t magnitude(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  return number < 0 ? 0 - bits : bits;
}

void append_varint(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

// `bits` divides 8, and holds the distance of any of the numbers from `least`.
std::string pack(const std::vector<std::int64_t>& numbers, std::int64_t least, unsigned bits) {
  std::string bytes((numbers.size() * bits + 7) / 8, '\0');
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    char& byte = bytes[i * bits / 8];
    byte = static_cast<char>(byte | (numbers[i] - least) << i * bits % 8);
  }
  return bytes;
}

}  // namespace

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  std::size_t written = 0;
  unsigned bits = 0;
  unsigned held = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (held += 8; held >= 6; held -= 6) text[written++] = kDigits[bits >> (held - 6) & 63];
  }
  if (held != 0) text[written] = kDigits[bits << (6 - held) & 63];
  return text;
}

void write_numbers(Json& json, std::vector<std::int64_t> numbers, Coding coding) {
  if (coding == Coding::kSteps) {
    // Unsigned, because a damaged recording can hold any number at all.
    std::adjacent_difference(numbers.begin(), numbers.end(), numbers.begin(),
                             [](std::int64_t number, std::int64_t before) {
                               return static_cast<std::int64_t>(static_cast<std::uint64_t>(number) -
                                                                static_cast<std::uint64_t>(before));
                             });
  }
  std::uint64_t unit = 0;
  for (const std::int64_t number : numbers) {
    if (unit == 1) break;
    if (unit == 0 || magnitude(number) % unit != 0) unit = std::gcd(unit, magnitude(number));
  }
  json.object([&] {
    json.field("unit", unit).field("steps", coding == Coding::kSteps);
    // A unit of zero says that every number is zero, and needs no data.
    if (unit == 0) return static_cast<void>(json.field("data", ""));
    for (std::int64_t& number : numbers) {
      const std::uint64_t units = magnitude(number) / unit;
      number = static_cast<std::int64_t>(number < 0 ? 0 - units : units);
    }
    // Most of the time that a large page takes to open goes to parsing its bytes.
    const auto [least, most] = std::ranges::minmax(numbers);
    const std::uint64_t spread =
        static_cast<std::uint64_t>(most) - static_cast<std::uint64_t>(least);
    if (spread <= UINT8_MAX) {
      const auto bits = std::bit_ceil(static_cast<unsigned>(std::bit_width(spread)));
      json.field("bits", bits)
          .field("least", least)
          .field("data", base64(pack(numbers, least, bits)));
      return;
    }
    std::string bytes;
    for (const std::int64_t number : numbers) {
      append_varint(bytes, magnitude(number) * 2 - (number < 0 ? 1 : 0));
    }
    json.field("data", base64(bytes));
  });
}

}  // namespace fiberscope
