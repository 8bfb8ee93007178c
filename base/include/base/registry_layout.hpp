// The registry of tasks, as the command reads it from another process or a core file.
//
// The library has one RegistryMap among its writable data, and checks at compile time that its own
// records agree with this file. The two sides may be of different releases, so any change here
// needs a new signature, and a reader for the old one.
#pragma once

#include <array>
#include <cstdint>

namespace fiberscope::registry_layout {

using Signature = std::array<char, 24>;
inline constexpr Signature kSignature = {"fiberscope registry v1"};

struct RegistryMap {
  Signature signature;
  const void* slots;                // A uint32_t: how many records there are, in use or not.
  const void* chunks;               // An array of the addresses of chunks.
  const void* coarse_time;          // A uint32_t: the clock of `resting_since`, in milliseconds.
  const void* adapters_stood_down;  // A bool. If set, only tasks from the hooks count.
};

inline constexpr std::uint32_t kChunkTasks = 254 * 64;
// Offsets in a chunk: of its records, and of the id of the task that each one waits for.
inline constexpr std::uint64_t kRecordsAt = 2112;
inline constexpr std::uint64_t kHoldersAt = 2084864;

enum State : std::uint8_t { kFree, kNew, kPrimed, kRunning, kParked };
enum Origin : std::uint8_t { kHooks, kThread, kFound, kFoundManaged, kFollowed, kCopied };
enum Flag : std::uint8_t { kHasHolder = 2, kSharesStack = 16, kFramesUnknown = 32 };

// The stack of a found task has its id at `stack_high`, and then that address XORed with this.
inline constexpr std::uint64_t kMarkScramble = 0xf1be'25c0'9e5e'a1edU;

// registry/task.hpp says what each field means.
struct TaskRecord {
  std::uint64_t state_word;
  std::uint64_t pc;
  std::uint64_t sp;
  std::uint64_t fp;
  std::uint64_t wait_reason;
  std::uint64_t wait_object;
  std::uint64_t stack_high;
  std::uint32_t resting_since;
  std::uint8_t ready;
  std::uint8_t watched;
  std::uint8_t origin;
  std::uint8_t flags;
  std::uint32_t stack_size;
  std::uint32_t parent_distance;
  std::uint64_t id;
  std::uint64_t pointer;
  std::uint32_t entry_depth;
  std::uint32_t sticky_worker;
  std::array<char, 32> name;

  [[nodiscard]] std::uint64_t state() const { return state_word & 7U; }
};

}  // namespace fiberscope::registry_layout
