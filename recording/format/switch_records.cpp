// The records of switches.hpp in the file.
#include "fields.hpp"
#include "message.hpp"
#include "read_records.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope {

void Writer::add(const SwitchRoutine& routine) {
  using namespace field::switch_routine;
  LargeMessage record;
  record.number(kId, routine.id)
      .number(kAddress, routine.address)
      .number(kSize, routine.size)
      .text(kKind, routine.kind)
      .text(kHow, routine.how)
      .text(kReason, routine.reason)
      .text(kName, routine.name)
      .text(kModule, routine.module);
  append_record(field::chunk::kSwitchRoutine, record.view());
}

SwitchRoutine read_switch_routine(std::string_view record) {
  using namespace field::switch_routine;
  SwitchRoutine routine;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kId: field.into(routine.id); break;
      case kModule: field.into(routine.module); break;
      case kAddress: field.into(routine.address); break;
      case kSize: field.into(routine.size); break;
      case kName: field.into(routine.name); break;
      case kKind: field.into(routine.kind); break;
      case kHow: field.into(routine.how); break;
      case kReason: field.into(routine.reason); break;
    }
  });
  return routine;
}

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
  append_record(field::chunk::kSuspectStack, record.view());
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
  // Far below the largest chunk that a reader accepts.
  constexpr std::size_t kChunkTarget = std::size_t{1} << 20;
  std::string out;
  std::string payload;
  for (const SuspectStack& suspect : suspects) {
    if (suspect.verdict == SuspectStack::Verdict::kUndecided) continue;
    SmallMessage record;
    record.number(field::verdict::kStack, suspect.file_node)
        .number(field::verdict::kVerdict, suspect.verdict);
    protozero::pbf_writer(payload).add_message(field::chunk::kVerdict, record.view().data(),
                                               record.view().size());
    if (payload.size() >= kChunkTarget) append_chunk(out, std::exchange(payload, {}));
  }
  if (!payload.empty()) append_chunk(out, payload);
  return out;
}

std::pair<std::uint64_t, SuspectStack::Verdict> read_verdict(std::string_view record) {
  using Verdict = SuspectStack::Verdict;
  std::pair<std::uint64_t, Verdict> verdict{};
  for_each_field(record, [&](const Field& field) {
    if (field.tag == field::verdict::kStack) field.into(verdict.first);
    if (field.tag == field::verdict::kVerdict) {
      verdict.second = known_or(field.number, Verdict::kUndecided);
    }
  });
  return verdict;
}

}  // namespace fiberscope
