#include "stackwalk/lost_frame_pointer.hpp"

#include <algorithm>

namespace fiberscope {

std::uintptr_t find_lost_frame_pointer(const CodeMap& code, Walk::LastFrame frame,
                                       const StackBounds& bounds, const StackMemory& memory,
                                       std::span<Frame> frames) noexcept {
  // These bound the search for a frame with large locals, and with many stale records among them.
  constexpr std::uintptr_t kReach = std::uintptr_t{16} << 10;
  constexpr int kMostWalks = 16;
  constexpr std::uintptr_t kWordBytes = sizeof(std::uintptr_t);

  const Module* module = code.module_at(frame.address);
  const auto function = module != nullptr ? find_fde(module->tables, frame.address) : std::nullopt;
  if (!function) return 0;
  const auto prologue = module->read_code<processor::Prologue>(function->start, code.memory());
  // Stale records lie among the locals, so most are skipped with those.
  const std::uintptr_t first = frame.sp + (prologue ? processor::least_locals(*prologue) : 0);
  const auto is_in_function = [&](Frame one) {
    const std::uintptr_t address =
        one.module_id() == module->id ? one.address_in(*module) + module->bias : one.address();
    return address - function->start < function->length;
  };

  std::uintptr_t likely = 0;
  int walks = 0;
  for (std::uintptr_t record = first; record - first < kReach && walks < kMostWalks;) {
    // A walk uses the same scratch memory, so the search begins afresh after each.
    StackMemory stack = memory;
    stack.restrict_to({frame.sp, bounds.range.high});
    std::optional<std::uint64_t> call;
    std::uintptr_t returns_to = 0;
    for (; record - first < kReach; record += kWordBytes) {
      if (!stack.read(record + kWordBytes, returns_to)) return likely;
      returns_to &= processor::code_address_mask();
      const Module* caller = code.module_at(returns_to);
      call = caller != nullptr
                 ? caller->read_code<std::uint64_t>(returns_to - kWordBytes, code.memory())
                 : std::nullopt;
      if (call && processor::ends_in_call(*call)) break;
    }
    if (record - first >= kReach) break;
    const bool calls_function = processor::direct_call_target(*call, returns_to) == function->start;
    if (calls_function || likely == 0) {
      ++walks;
      const Walk walked =
          walk(code, Registers::at(InterruptedAddress{frame.address}, frame.sp, record), bounds,
               memory, frames);
      const bool is_whole = walked.end == WalkEnd::kRoot || walked.end == WalkEnd::kDepthLimit;
      if (is_whole && calls_function) return record;
      // It may have been called through a pointer. A stale record of one of its own callees leads
      // back through it.
      if (is_whole && std::ranges::count_if(frames.first(walked.depth), is_in_function) == 1) {
        likely = record;
      }
    }
    record += kWordBytes;
  }
  return likely;
}

}  // namespace fiberscope
