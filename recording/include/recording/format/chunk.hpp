// The framing of a recording: one header, then checksummed chunks. See docs/format.md.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fiberscope {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::string_view kFileMagic = "FSCOPE\r\n";
inline constexpr std::string_view kChunkMagic = "\xf5\x43HK";
// The magic, the payload's size and its checksum, of four bytes each.
inline constexpr std::size_t kChunkOverhead = 12;
// Larger than any writer makes. It bounds the work of checking a damaged size.
inline constexpr std::size_t kMaxChunkPayload = std::size_t{4} << 20;

// Follows the magic. It is rewritten in place, so a full buffer or disk can still be told of.
struct FileHeader {
  std::uint32_t version = kFormatVersion;
  std::uint32_t pid = 0;
  std::uint64_t run = 0;  // Shared by the files of one `fiberscope record`.
  std::uint64_t period_ns = 0;
  // What came after the last chunk that fitted.
  std::uint64_t lost_attempts = 0;
  std::uint64_t lost_weight_ns = 0;
  std::uint64_t lost_until_ns = 0;
  std::uint32_t write_error = 0;  // An errno value; zero if the size limit was the cause.
  std::uint32_t checksum = 0;
};
inline constexpr std::size_t kHeaderBytes = kFileMagic.size() + sizeof(FileHeader);
static_assert(kHeaderBytes == 64);

std::uint32_t crc32(std::string_view bytes);

std::string encode_header(FileHeader header);
// Throws UserError if these bytes do not begin a recording that this release can read. A damaged
// header comes back blank, with a period of zero.
FileHeader decode_header(std::string_view bytes);

void append_chunk(std::string& out, std::string_view payload);
// The payload of the chunk that `bytes` begins with, if it is whole and intact.
std::optional<std::string_view> chunk_payload(std::string_view bytes);

}  // namespace fiberscope
