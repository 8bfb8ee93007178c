// Symbols in the file. Texts are numbered within their chunk, so each chunk stands alone.
#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "message.hpp"
#include "read_records.hpp"

namespace fiberscope {

std::uint32_t SymbolTable::intern(std::string_view text) {
  const auto [entry, added] =
      index_.try_emplace(std::string(text), static_cast<std::uint32_t>(texts_.size()));
  if (added) texts_.push_back(&entry->first);
  return entry->second;
}

std::string encode_symbol(Location location, std::span<const std::uint32_t> packed) {
  std::string record;
  protozero::pbf_writer writer(record);
  writer.add_uint32(field::symbol::kModule, location.module);
  writer.add_uint64(field::symbol::kAddress, location.address);
  writer.add_packed_uint32(field::symbol::kFrames, packed.begin(), packed.end());
  return record;
}

std::string encode_symbols(const SymbolTable& symbols) {
  // A name full of templates can run to megabytes, which would overflow a chunk.
  constexpr std::size_t kLongestText = 16384;
  std::string out;
  std::string payload;
  std::unordered_map<std::uint32_t, std::uint32_t> numbers;
  const auto number_of = [&](std::uint32_t text) {
    const auto [entry, added] =
        numbers.try_emplace(text, static_cast<std::uint32_t>(numbers.size()));
    if (added) {
      append_to_payload(payload, RecordKind::kText, cut_utf8(symbols.text(text), kLongestText));
    }
    return entry->second;
  };
  for (const std::string& note : symbols.notes) {
    append_to_payload(payload, RecordKind::kSymbolNote, note);
  }
  for (const auto& [location, frames] : symbols.frames) {
    std::vector<std::uint32_t> packed;
    std::vector<std::uint32_t> first_lines;
    for (const SourceFrame& frame : frames) {
      packed.insert(packed.end(), {number_of(frame.function), number_of(frame.file), frame.line});
      first_lines.push_back(frame.first_line);
    }
    std::string record = encode_symbol(location, packed);
    protozero::pbf_writer more(record);
    if (std::ranges::any_of(first_lines, [](std::uint32_t line) { return line != 0; })) {
      more.add_packed_uint32(field::symbol::kFirstLines, first_lines.begin(), first_lines.end());
    }
    if (const auto mutex = symbols.unlocks.find(location); mutex != symbols.unlocks.end()) {
      more.add_uint64(field::symbol::kUnlocks, mutex->second);
    }
    append_to_payload(payload, RecordKind::kSymbol, record);
    if (payload.size() < kAppendedChunkBytes) continue;
    append_chunk(out, payload);
    payload.clear();
    numbers.clear();
  }
  if (!payload.empty()) append_chunk(out, payload);
  return out;
}

void read_symbol(std::string_view record, const std::vector<std::uint32_t>& texts,
                 SymbolTable& symbols) {
  // Deeper than compilers inline. It bounds how far a damaged file can multiply a stack's frames.
  constexpr std::size_t kMostInlined = 256;
  Location location;
  std::vector<std::uint64_t> packed;
  std::vector<std::uint64_t> first_lines;
  std::optional<std::uint64_t> unlocks;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case field::symbol::kModule: field.into(location.module); break;
      case field::symbol::kAddress: field.into(location.address); break;
      case field::symbol::kFrames: packed = field.packed(); break;
      case field::symbol::kFirstLines: first_lines = field.packed(); break;
      case field::symbol::kUnlocks: field.into(unlocks.emplace()); break;
    }
  });
  std::vector<SourceFrame> frames;
  for (std::size_t i = 0; i + 3 <= packed.size() && frames.size() < kMostInlined; i += 3) {
    if (packed[i] >= texts.size() || packed[i + 1] >= texts.size()) return;
    frames.push_back(
        {texts[packed[i]], texts[packed[i + 1]], static_cast<std::uint32_t>(packed[i + 2])});
    if (i / 3 < first_lines.size())
      frames.back().first_line = static_cast<std::uint32_t>(first_lines[i / 3]);
  }
  if (unlocks) symbols.unlocks[location] = *unlocks;
  if (!frames.empty()) symbols.frames[location] = std::move(frames);
}

}  // namespace fiberscope
