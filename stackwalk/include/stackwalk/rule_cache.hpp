// Rules by address. Any number of threads and handlers may use it at once: an entry is one atomic
// word that carries its own tag, so none can be seen half written. A full set forgets its older
// entry. Async-signal-safe.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "stackwalk/rule.hpp"

namespace fiberscope {

class RuleCache {
 public:
  [[nodiscard]] std::optional<Rule> find(std::uintptr_t address) const noexcept {
    const Set& set = sets_[index(address)];
    std::uint64_t entry = set[0].load(std::memory_order_relaxed);
    if (entry >> Rule::kBits != tag(address)) [[unlikely]] {
      entry = set[1].load(std::memory_order_relaxed);
      if (entry >> Rule::kBits != tag(address)) return std::nullopt;
    }
    return Rule(static_cast<std::uint32_t>(entry) & ((1U << Rule::kBits) - 1));
  }

  void insert(std::uintptr_t address, Rule rule) noexcept {
    if (tag(address) >> (64 - Rule::kBits) != 0) return;  // Too high an address to be cached.
    Set& set = sets_[index(address)];
    set[1].store(set[0].load(std::memory_order_relaxed), std::memory_order_relaxed);
    set[0].store(tag(address) << Rule::kBits | rule.bits(), std::memory_order_relaxed);
  }

 private:
  using Set = std::array<std::atomic<std::uint64_t>, 2>;
  // 32,768 entries in 256 KiB. With fewer bits here, the tag of a 47-bit address on x86-64 would
  // not fit in a word beside a rule.
  static constexpr unsigned kIndexBits = 14;
  static constexpr unsigned kIgnoredBits = processor::kInstructionAlignmentBits;

  // Index and tag together hold the whole address, so a hit is never for another one. Tags start at
  // one, because zero marks an empty entry.
  static std::size_t index(std::uintptr_t address) noexcept {
    return address >> kIgnoredBits & ((1U << kIndexBits) - 1);
  }
  static std::uint64_t tag(std::uintptr_t address) noexcept {
    return (address >> (kIgnoredBits + kIndexBits)) + 1;
  }

  std::array<Set, std::size_t{1} << kIndexBits> sets_{};
};

}  // namespace fiberscope
