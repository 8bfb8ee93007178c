#include "collector/allocation_sampler.hpp"

#include <cmath>

#include "collector/allocation_tap.hpp"
#include "recording/events.hpp"
#include "scheduler_hooks/events/event_log.hpp"
#include "scheduler_hooks/lazy_map.hpp"
#include "scheduler_hooks/own_work.hpp"

namespace fiberscope::allocation_sampler {
namespace {

// With 65,536 buckets that is a million live blocks, and a free reads two cache lines of them.
constexpr std::size_t kBucketSlots = 16;

// A slot is taken by setting its block, and given back by clearing its id and then its block.
struct Bucket {
  std::array<std::atomic<const void*>, kBucketSlots> blocks;
  std::array<std::atomic<std::uint64_t>, kBucketSlots> ids;
};
using Table = std::array<Bucket, std::size_t{1} << AllocationTap::kBucketBits>;

constinit std::atomic<Table*> table;
constinit std::atomic<std::uint64_t> last_id;
constinit std::atomic<std::uint64_t> last_seed;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint64_t random_state = 0;

AllocationTap& tap() noexcept { return *fiberscope_private_allocation_tap(); }

// SplitMix64. The standard engines have too much state for the room that a thread has here.
std::uint64_t next_random() noexcept {
  constexpr std::uint64_t kGamma = 0x9e3779b97f4a7c15;
  const auto mix = [](std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  if (random_state == 0) random_state = mix(processor::read_cycles() + last_seed.fetch_add(kGamma));
  return mix(random_state += kGamma);
}

// The bytes until the next sample, drawn from an exponential distribution with that mean.
std::uint64_t draw(std::uint64_t interval) noexcept {
  // In (0, 1], from the 53 bits that a double holds.
  const double uniform = static_cast<double>((next_random() >> 11) + 1) * 0x1p-53;
  return static_cast<std::uint64_t>(-std::log(uniform) * static_cast<double>(interval)) + 1;
}

std::uint64_t track(const void* block, std::uint64_t id) noexcept {
  const std::size_t index = AllocationTap::bucket_of(block);
  Bucket& bucket = (*table.load())[index];
  for (std::size_t i = 0; i < kBucketSlots; ++i) {
    const void* none = nullptr;
    if (bucket.blocks[i].load() != nullptr ||
        !bucket.blocks[i].compare_exchange_strong(none, block))
      continue;
    bucket.ids[i].store(id);
    tap().live[index].fetch_add(1);
    return index * kBucketSlots + i;
  }
  return kNoSlot;
}

// The ticket is the block's place in its bucket, which holds its own address meanwhile.
void* maybe_freeing(const void* block) noexcept {
  if (block == nullptr) return nullptr;
  for (std::atomic<const void*>& place : (*table.load())[AllocationTap::bucket_of(block)].blocks) {
    if (place.load(std::memory_order_relaxed) != block) continue;
    place.store(&place);
    return &place;
  }
  return nullptr;
}

[[gnu::noinline]] void maybe_freed(void* ticket, const void* block, bool is_freed) noexcept {
  auto* place = static_cast<std::atomic<const void*>*>(ticket);
  if (!is_freed) return place->store(block);
  const std::size_t index = AllocationTap::bucket_of(block);
  Bucket& bucket = (*table.load())[index];
  std::atomic<std::uint64_t>& id =
      bucket.ids[static_cast<std::size_t>(place - bucket.blocks.data())];
  // Logged first: the listener takes a block that is gone with no event for a lost event.
  if ((trace::wanted.get() & trace::kLoggedEnds) != 0) {
    const Task* task = event_log::task_at(this_worker, caller_registers().sp);
    event_log::put(this_worker, event_log::Kind::kFree, task,
                   [&](LoggedEvent&, TailWriter& tail, EventRing&) { tail.word(id.load()); });
  }
  id.store(0);
  place->store(nullptr);
  tap().live[index].fetch_sub(1);
}

void freeing(const void* block) noexcept {
  if (void* ticket = maybe_freeing(block)) maybe_freed(ticket, block, true);
}

void sampled(const void* block, std::size_t size, std::uint64_t interval,
             const SavedRegisters& from) noexcept {
  if (OwnWork::is_under_way()) return;
  // What had this address before may have been freed by a call that the tap does not see.
  freeing(block);
  event_log::put_with_origin(event_log::Kind::kAllocation, from, true, [&](TailWriter& tail) {
    const std::uint64_t id = last_id.fetch_add(1) + 1;
    tail.word(id);
    tail.word(size);
    tail.word(interval);
    tail.word(track(block, id));
  });
}

constexpr AllocationCalls kCalls = {draw, sampled, freeing, maybe_freeing, maybe_freed};

}  // namespace

void prepare() {
  if (fiberscope_private_allocation_tap == nullptr) {
    throw UserError(
        "allocations cannot be sampled in this process: start it with `fiberscope run --alloc`, or "
        "link fiberscope::alloc");
  }
  if (map_once(table) == nullptr) throw std::bad_alloc();
  tap().calls.store(&kCalls);
}

void set_interval(std::uint64_t bytes) noexcept {
  if (table.load() != nullptr) tap().interval.store(bytes);
}

bool is_live(std::uint64_t slot, std::uint64_t id) noexcept {
  return (*table.load())[slot / kBucketSlots].ids[slot % kBucketSlots].load() == id;
}

std::uint64_t weight_of(std::uint64_t size, std::uint64_t interval) noexcept {
  const auto bytes = static_cast<double>(size);
  return static_cast<std::uint64_t>(
      std::llround(bytes / -std::expm1(-bytes / static_cast<double>(interval))));
}

}  // namespace fiberscope::allocation_sampler
