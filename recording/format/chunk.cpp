#include "recording/format/chunk.hpp"

#include <array>
#include <cstring>

#include "recording/events.hpp"

namespace fiberscope {
namespace {

// The checksum is zlib's, computed here because the profiled process may not have zlib.
// Eight tables let it take eight bytes at a time. 0xedb88320 is its polynomial, reflected.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1U) != 0 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

template <typename T>
T load(std::string_view bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <typename T>
void append(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::uint32_t header_checksum(std::string_view bytes) {
  return crc32(bytes.substr(0, kHeaderBytes - sizeof(FileHeader::checksum)));
}

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes, 0) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xffU];
  }
  for (const char byte : bytes) {
    crc = (crc >> 8) ^ kCrcTables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xffU];
  }
  return ~crc;
}

std::string encode_header(FileHeader header) {
  std::string bytes(kFileMagic);
  append(bytes, header);
  const std::uint32_t checksum = header_checksum(bytes);
  bytes.resize(kHeaderBytes - sizeof checksum);
  append(bytes, checksum);
  return bytes;
}

FileHeader decode_header(std::string_view bytes) {
  if (bytes.empty()) throw UserError("not a fiberscope recording: it is empty");
  if (bytes.starts_with("\177ELF")) {
    throw UserError(
        "not a fiberscope recording. If it is a core file, `fiberscope tasks CORE -o FILE` makes "
        "one of it");
  }
  if (!kFileMagic.starts_with(bytes.substr(0, kFileMagic.size()))) {
    throw UserError("not a fiberscope recording");
  }
  if (bytes.size() < kHeaderBytes) throw UserError("the recording is truncated inside its header");
  const auto header = load<FileHeader>(bytes, kFileMagic.size());
  if (header.version > kFormatVersion) {
    throw UserError("the recording has format version " + std::to_string(header.version) +
                    ", newer than the " + std::to_string(kFormatVersion) +
                    " that this fiberscope reads; upgrade fiberscope");
  }
  if (header.checksum != header_checksum(bytes) || header.period_ns == 0) {
    return {.period_ns = 0};
  }
  return header;
}

void append_chunk(std::string& out, std::string_view payload) {
  out += kChunkMagic;
  append(out, static_cast<std::uint32_t>(payload.size()));
  append(out, crc32(payload));
  out += payload;
}

std::optional<std::string_view> chunk_payload(std::string_view bytes) {
  if (bytes.size() < kChunkOverhead || !bytes.starts_with(kChunkMagic)) return std::nullopt;
  const auto size = load<std::uint32_t>(bytes, 4);
  if (size > kMaxChunkPayload || size > bytes.size() - kChunkOverhead) return std::nullopt;
  const std::string_view payload = bytes.substr(kChunkOverhead, size);
  return crc32(payload) == load<std::uint32_t>(bytes, 8) ? std::optional(payload) : std::nullopt;
}

}  // namespace fiberscope
