// Takes a recording apart without the reader.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <set>
#include <stdexcept>

#include "recording/format/chunk.hpp"

namespace fiberscope::test {

// The payloads of all its chunks, which together are one protocol-buffer message.
inline std::string payloads_of(std::string_view file) {
  std::string all;
  for (file.remove_prefix(kHeaderBytes); !file.empty();) {
    const auto payload = chunk_payload(file);
    if (!payload) throw std::runtime_error("a chunk is damaged");
    all += *payload;
    file.remove_prefix(kChunkOverhead + payload->size());
  }
  return all;
}

// The numbers of the kinds of record in them.
inline std::set<std::uint32_t> kinds_in(const std::string& payloads) {
  std::set<std::uint32_t> kinds;
  for (protozero::pbf_reader reader(payloads); reader.next(); reader.skip()) {
    kinds.insert(reader.tag());
  }
  return kinds;
}

}  // namespace fiberscope::test
