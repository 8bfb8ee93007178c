#include "stackwalk/stack_memory.hpp"

#include <algorithm>

namespace fiberscope {

void StackMemory::restrict_to(AddressRange bounds) noexcept {
  bounds_ = bounds;
  set_window();
}

void StackMemory::set_window() noexcept {
  AddressRange window = bounds_;
  if (reader_ != nullptr) {
    window = {std::max(bounds_.low, copied_from_),
              std::min(bounds_.high, copied_from_ + copied_size_)};
    window_.shift = reinterpret_cast<std::uintptr_t>(scratch_) - copied_from_;
  }
  const std::size_t size = window.high - std::min(window.low, window.high);
  window_.low = window.low;
  window_.words_end = size < sizeof(std::uintptr_t) ? 0 : size - sizeof(std::uintptr_t) + 1;
}

bool StackMemory::move_window(std::uintptr_t address) noexcept {
  if (reader_ == nullptr || !bounds_.contains(address)) return false;
  // A frame's saved registers lie just below its return address, which is read first. Eight
  // words cover those that x86-64 saves; a register that lies deeper costs another copy.
  constexpr std::uintptr_t kLookBehind = 64;
  const std::uintptr_t low = address - std::min(kLookBehind, address - bounds_.low);
  const std::size_t wanted = std::min<std::size_t>(scratch_size_, bounds_.high - low);
  copied_from_ = low;
  copied_size_ = static_cast<std::uint32_t>(reader_->read_some(low + moved_by_, scratch_, wanted));
  set_window();
  return window_.holds(address);
}

}  // namespace fiberscope
