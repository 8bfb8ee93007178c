// A version number that guards Relaxed fields, for one writer at a time and any number of readers.
//
//   writer:  begin_write(odd);  set the fields;  end_write(even);
//   reader:  seen = begin_read();  get the fields;  if (!is_unchanged(seen)) discard them;
//
// What a version means is the owner's business, but none may ever come twice. Nobody waits, so all
// of it is async-signal-safe. On x86-64 each call is one plain load or store.
#pragma once

#include <atomic>

namespace fiberscope {

// The atomic's own members remain, for an owner that also uses the version in another protocol.
template <typename Version>
class SequenceLock : public std::atomic<Version> {
 public:
  // A reader that sees any later write also sees this version.
  void begin_write(Version version) noexcept {
    this->store(version, std::memory_order_relaxed);
    fence(std::memory_order_release);
  }
  // A reader that sees this version also sees every earlier write.
  void end_write(Version version) noexcept { this->store(version, std::memory_order_release); }

  [[nodiscard]] Version begin_read() const noexcept {
    return this->load(std::memory_order_acquire);
  }
  // The version, as it is after all the reads so far.
  [[nodiscard]] Version end_read() const noexcept {
    fence(std::memory_order_acquire);
    return this->load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool is_unchanged(Version seen) const noexcept { return end_read() == seen; }

 private:
  // ThreadSanitizer does not support fences. It needs none here, because the fields are atomic.
  static void fence([[maybe_unused]] std::memory_order order) noexcept {
#ifndef __SANITIZE_THREAD__
    std::atomic_thread_fence(order);
#endif
  }
};

}  // namespace fiberscope
