// Writes and reads suspect stacks, and writes the verdicts on them.
#include <utility>

#include "bookkeeping.hpp"
#include "message.hpp"
#include "read_records.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope {

void Writer::add(const SuspectStack& suspect) {
  using namespace field::suspect_stack;
  SmallMessage record;
  record.number(kStack, suspect.stack)
      .number(kReturnModule, suspect.returns_to.module)
      .number(kReturnAddress, suspect.returns_to.address);
  if (suspect.entry) {
    record.number(kEntryModule, suspect.entry->module)
        .always(kEntryAddress, suspect.entry->address);
  }
  append_record(RecordKind::kSuspectStack, record.view());
}

SuspectStack read_suspect_stack(std::string_view record) {
  using namespace field::suspect_stack;
  SuspectStack suspect;
  std::uint32_t entry_module = 0;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kStack: field.into(suspect.file_node); break;
      case kReturnModule: field.into(suspect.returns_to.module); break;
      case kReturnAddress: field.into(suspect.returns_to.address); break;
      case kEntryModule: field.into(entry_module); break;
      case kEntryAddress: suspect.entry = Location{0, field.number}; break;
    }
  });
  if (suspect.entry) suspect.entry->module = entry_module;
  return suspect;
}

std::string encode_verdicts(const std::vector<SuspectStack>& suspects) {
  std::string out;
  std::string payload;
  for (const SuspectStack& suspect : suspects) {
    if (suspect.verdict == SuspectStack::Verdict::kUndecided) continue;
    const VerdictOnStack record{suspect.file_node, as_varint(suspect.verdict)};
    append_to_payload(payload, RecordKind::kVerdict, encode_plain(record));
    if (payload.size() >= kAppendedChunkBytes) append_chunk(out, std::exchange(payload, {}));
  }
  if (!payload.empty()) append_chunk(out, payload);
  return out;
}

}  // namespace fiberscope
