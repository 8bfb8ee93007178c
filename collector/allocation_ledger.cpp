#include "collector/allocation_ledger.hpp"

#include "collector/allocation_sampler.hpp"

namespace fiberscope {

void AllocationLedger::add(const Allocation& allocation, std::uint64_t slot) {
  if (!allocation.untracked) live_.emplace(allocation.id, slot);
  writer_.add(allocation);
}

void AllocationLedger::add(const Free& free) {
  if (!match(free)) unmatched_.push_back(free);
}

bool AllocationLedger::match(const Free& free) {
  if (live_.erase(free.allocation) == 0) return false;
  writer_.add(free);
  return true;
}

void AllocationLedger::settle(CycleClock& clock) {
  // A free that is unmatched after two passes is of an allocation that this recording never saw.
  std::size_t kept = 0;
  for (std::size_t i = 0; i < unmatched_.size(); ++i) {
    if (!match(unmatched_[i]) && i >= from_last_pass_) unmatched_[kept++] = unmatched_[i];
  }
  unmatched_.resize(from_last_pass_ = kept);

  if (owes_audit_ && Clock::now() >= next_audit_) audit(clock);
}

void AllocationLedger::audit(CycleClock& clock) {
  if (!owes_audit_) return;
  const Clock::time_point began = Clock::now();
  std::erase_if(live_, [&](const auto& entry) {
    if (allocation_sampler::is_live(entry.second, entry.first)) return false;
    writer_.add(Free{{.cycles = clock.now()}, entry.first});
    return true;
  });
  // The loss is counted a moment before the block leaves the table, and its allocation may be yet
  // to come. So the audits go on for a while.
  owes_audit_ = began < last_loss_ + std::chrono::seconds(1);
  const Clock::time_point now = Clock::now();
  // Audits take at most 5% of the listener's time.
  next_audit_ = now + 20 * (now - began);
}

}  // namespace fiberscope
