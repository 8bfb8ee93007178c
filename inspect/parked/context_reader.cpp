#include "context_reader.hpp"

namespace fiberscope::inspect {
namespace {

using Place = ContextLayout::Place;

std::uint64_t plus(std::uint64_t address, std::int32_t offset) {
  return address + static_cast<std::uint64_t>(offset);
}

// The C library takes it from the second half of the kernel's 16 random bytes.
std::uint64_t pointer_guard(const Target& target) {
  return target.value_at<std::uint64_t>(target.identity().aux(AT_RANDOM) + 8).value_or(0);
}

}  // namespace

ContextReader::ContextReader(const Modules& modules, const Routines& routines)
    : abi_(*modules.target().identity().abi),
      routines_(routines),
      walker_(modules),
      guard_(pointer_guard(modules.target())) {}

// Zero if it is not known.
std::uint64_t ContextReader::saved_word(const Context& context, Place place) const {
  if (place.base == Place::kStack)
    return walker_.word_at(plus(context.sp, place.offset)).value_or(0);
  if (place.base == Place::kUnknown || context.record == 0) return 0;
  return walker_.word_at(plus(context.record, layout_of(context).record_offset + place.offset))
      .value_or(0);
}

std::uint64_t ContextReader::saved_sp(const Context& context) const {
  if (context.record == 0) return context.sp;
  const std::uint64_t word = saved_word(context, {Place::kRecord, 0});
  return context.routine == routines_.c_setjmp() ? unmangle(word) : word;
}

std::uint64_t ContextReader::saved_pc(const Context& context) const {
  const std::uint64_t word = saved_word(context, layout_of(context).pc);
  return (context.routine == routines_.c_setjmp() ? unmangle(word) : word) & abi_.code_address_mask;
}

Context ContextReader::context_at(std::uint64_t address, Routines::Resume resume) const {
  Context context{.routine = static_cast<std::uint16_t>(resume.routine),
                  .is_guess = resume.is_guess};
  const ContextLayout& layout = layout_of(context);
  context.sp = plus(address, -layout.pc.offset);
  if (layout.pc.base == Place::kRecord) context.record = plus(context.sp, -layout.record_offset);
  context.sp = saved_sp(context);
  return context;
}

std::uint32_t ContextReader::digest_of(const Context& context) const {
  std::array<std::uint64_t, 16> innermost{};
  walker_.read(context.sp, innermost.data(), sizeof innermost);
  std::uint64_t hash = context.record != 0 ? mix(saved_sp(context), saved_pc(context)) : 0;
  for (const std::uint64_t word : innermost) hash = mix(hash, word);
  return static_cast<std::uint32_t>(hash);
}

bool ContextReader::walk(Context& context, Stack& stack) {
  const ContextLayout& layout = layout_of(context);
  Registers registers{saved_pc(context), plus(context.sp, layout.sp_offset),
                      saved_word(context, layout.fp)};
  if (context.routine == routines_.c_setjmp() && abi_.jmp_buf.mangles_fp) {
    registers.fp = unmangle(registers.fp);
  }
  if (layout.keeps_return_address && walker_.word_at(registers.sp - 8) != registers.pc)
    return false;
  context.root_sp = walker_.walk(registers, stack);
  context.digest = digest_of(context);
  // What lies above a stale frame can differ for every task, and must not make each a new stack.
  if (stack.root == Root::kLikely && stack.returns_to != 0) stack.returns_to = 1;
  return !stack.frames.empty();
}

bool ContextReader::is_still_parked_on(Context context, const Stack& stack) {
  Stack now;
  return saved_sp(context) == context.sp && walk(context, now) && now == stack;
}

}  // namespace fiberscope::inspect
