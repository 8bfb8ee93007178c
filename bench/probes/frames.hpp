// A chain of distinct functions, as a real stack has.
#pragma once

namespace bench {

template <int kFrames, typename Leaf>
[[gnu::noinline]] void under_frames(const Leaf& leaf) {
  if constexpr (kFrames > 1) {
    under_frames<kFrames - 1>(leaf);
  } else {
    leaf();
  }
  asm volatile("" : : "r"(kFrames) : "memory");
}

}  // namespace bench
