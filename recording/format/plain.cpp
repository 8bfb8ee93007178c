#include "recording/format/plain.hpp"

#include <protozero/pbf_writer.hpp>

#include "recording/format/chunk.hpp"

namespace fiberscope {

void append_number(std::string& message, std::uint32_t field, std::uint64_t value) {
  protozero::pbf_writer(message).add_uint64(field, value);
}

void append_bytes(std::string& message, std::uint32_t field, std::string_view value) {
  protozero::pbf_writer(message).add_bytes(field, value.data(), value.size());
}

std::string chunk_of(RecordKind kind, std::string_view record) {
  std::string payload;
  append_to_payload(payload, kind, record);
  std::string chunk;
  append_chunk(chunk, payload);
  return chunk;
}

}  // namespace fiberscope
