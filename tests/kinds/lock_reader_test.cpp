// The search for a parked fiber's mutex, in memory that is laid out as Boost.Fiber 1.76 and later
// do.
#include <gtest/gtest.h>

#include <cstring>
#include <map>

#include "stackwalk/locks.hpp"

namespace fiberscope::test {
namespace {

class WordMemory final : public MemoryReader {
 public:
  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    for (std::size_t at = 0; at < size; at += 8) {
      const auto found = words.find(address + at);
      const std::uintptr_t word = found != words.end() ? found->second : 0;
      std::memcpy(static_cast<char*>(out) + at, &word, std::min<std::size_t>(8, size - at));
    }
    if (after_read) after_read();
    return size;
  }

  // The mutex's list follows its spinlock. Its one node, and the guard, are in the waiter's frames.
  void park(std::uintptr_t sp, std::uintptr_t mutex) {
    const std::uintptr_t node = sp + kNode;
    words[mutex + 8] = words[mutex + 16] = node;
    words[node] = mutex + 8;
    words[sp + 200] = mutex;
  }

  static constexpr std::uintptr_t kNode = 96;
  std::map<std::uintptr_t, std::uintptr_t> words;
  std::function<void()> after_read;
};

constexpr std::uintptr_t kOwnSp = 0x100000;
constexpr std::uintptr_t kOtherSp = 0x200000;
constexpr std::uintptr_t kWanted = 0x300000;

TEST(LockReader, FindsAWaiterWhileOthersJoinItsQueue) {
  WordMemory memory;
  memory.park(kOwnSp, kWanted);
  std::uintptr_t node = kOtherSp;
  memory.after_read = [&] {
    memory.words[memory.words[kWanted + 16]] = node;
    memory.words[node] = kWanted + 8;
    memory.words[kWanted + 16] = node;
    node += 0x1000;
  };
  LockReader reader(memory, [](std::uintptr_t) { return false; });
  EXPECT_EQ(reader.queue_of(1, kOwnSp, memory).object, kWanted);
}

TEST(LockReader, IsNotMisledByAStackPointerThatASwitchLeftInAnothersFrames) {
  constexpr std::uintptr_t kHeld = 0x300020;
  WordMemory memory;
  memory.park(kOwnSp, kWanted);
  memory.park(kOtherSp, kHeld);
  memory.words[kOwnSp + 160] = kHeld;  // From when it locked that one.
  memory.words[kOtherSp + WordMemory::kNode + 32] = kOwnSp;

  LockReader reader(memory, [](std::uintptr_t) { return false; });
  EXPECT_EQ(reader.queue_of(1, kOwnSp, memory).object, kWanted);
  EXPECT_EQ(reader.queue_of(2, kOtherSp, memory).object, kHeld);
  EXPECT_FALSE(reader.is_waiting_for(kHeld, kOwnSp));
}

}  // namespace
}  // namespace fiberscope::test
