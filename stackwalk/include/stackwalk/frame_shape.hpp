// An ordinary frame, in bytes. Each processor packs the shapes that its compilers make into a Rule.
// The CFA, or canonical frame address, is the caller's stack pointer from just before the call.
#pragma once

#include <cstdint>

namespace fiberscope {

struct FrameShape {
  std::uintptr_t cfa_offset = 0;  // From the stack pointer or the frame pointer.
  // How far below the CFA each is saved, in whole words; zero if it is still in its register.
  std::uintptr_t return_distance = 0;
  std::uintptr_t fp_distance = 0;
  std::uintptr_t aux_distance = 0;  // Of processor::kAux.

  bool operator==(const FrameShape&) const = default;
};

}  // namespace fiberscope
