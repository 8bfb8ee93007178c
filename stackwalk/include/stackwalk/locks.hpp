// Reads from a program's memory what a parked fiber waits for, and who holds that.
//
// Boost.Fiber's mutexes, condition variables, channels and fibers each have a spinlock and, after
// it, a circular list of those who wait. A waiter keeps its guard of that spinlock in a frame. So
// the object is whatever such a guard points at whose list has the waiter in it. That needs no
// symbols, and holds for every version from 1.74 on. Only names can tell a mutex from a condition
// variable that happens to lie before a pointer to a fiber, so an owner is not to be trusted
// without them.
#pragma once

#include <sys/types.h>

#include <array>
#include <bitset>
#include <functional>
#include <unordered_map>

#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class LockReader {
 public:
  using IsCode = std::function<bool(std::uintptr_t address)>;
  // `memory` must outlive it.
  LockReader(const MemoryReader& memory, IsCode is_code)
      : memory_(memory), is_code_(std::move(is_code)) {}

  struct Queue {
    std::uintptr_t object = 0;    // Zero if the task is in none.
    bool may_have_owner = false;  // Other objects that are waited for at this site have had one.
  };
  // `site` is a hash of the task's innermost frames. What is learnt of one task spares the others
  // at its site the search. `stack` reads the task's frames.
  Queue queue_of(std::uint64_t site, std::uintptr_t sp, const MemoryReader& stack);
  // Whether the task is still among the first or the last who wait for the object.
  [[nodiscard]] bool is_waiting_for(std::uintptr_t object, std::uintptr_t sp) const;

  struct Owner {
    std::uintptr_t fiber = 0;  // The address of Boost's record of it. Zero if there is none.
    bool is_joined = false;    // The object is that fiber, and not a mutex that it holds.
    bool operator==(const Owner&) const = default;
  };
  [[nodiscard]] Owner owner_of(std::uintptr_t object) const;

  // A fiber's record lies at most this far above its stack, but for a thread's main fiber.
  static constexpr std::uintptr_t kMostAboveStack = 1024;
  // `sp` is the task's saved stack pointer, or zero if it is running.
  [[nodiscard]] bool is_record_of(std::uintptr_t fiber, std::uintptr_t stack_top,
                                  std::uintptr_t sp) const;

 private:
  static constexpr std::size_t kFrameWords = 96;
  using FrameWords = std::array<std::uintptr_t, kFrameWords>;
  struct Site {
    std::bitset<kFrameWords> places;  // Of the object's address. The guard's is one of them.
    std::uint64_t misses = 0;
    std::uint64_t waiters = 0;
    bool has_had_owner = false;
  };

  [[nodiscard]] bool is_polymorphic(std::uintptr_t object) const;
  [[nodiscard]] bool has_context(std::uintptr_t record, std::uintptr_t sp) const;
  [[nodiscard]] bool is_in_list(std::uintptr_t head, std::uintptr_t sp) const;
  std::uintptr_t search(const FrameWords& words, std::uintptr_t sp, Site& site) const;

  const MemoryReader& memory_;
  IsCode is_code_;
  std::unordered_map<std::uint64_t, Site> sites_;
};

// Whether these arguments of futex() are those of glibc's wait for a mutex.
inline bool is_mutex_wait(std::uint64_t operation, std::uint64_t value) {
  constexpr std::uint32_t kPrivate = 128;
  return (static_cast<std::uint32_t>(operation) & ~kPrivate) == 0 &&
         static_cast<std::uint32_t>(value) == 2;
}

// The thread that has locked a pthread mutex, by its id in its own namespace. Zero if none has.
inline pid_t pthread_mutex_owner(const MemoryReader& memory, std::uintptr_t mutex) {
  const auto words = memory.read<std::array<pid_t, 3>>(mutex);
  return words && words->front() != 0 ? words->back() : 0;
}

}  // namespace fiberscope
