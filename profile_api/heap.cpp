// This library's own operator new, which no other library sees.
//
// The listener takes its memory from the kernel, so it goes on while a thread of the program holds
// malloc's lock. Other threads use malloc. Any thread may free any block, and none waits for
// another.
#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "scheduler_hooks/own_work.hpp"
#include "signals/listener_thread.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer's, if the program has it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* block);

namespace fiberscope {
namespace {

struct alignas(16) Header {
  std::size_t size;  // Of what follows; zero if it is from malloc.
  Header* next;
};

constexpr std::size_t kSmallest = 16;
constexpr std::size_t kLargestPooled = std::size_t{32} << 10;
constexpr std::size_t kSlab = std::size_t{256} << 10;

// By size, in powers of two. Only the listener pops, so no block can come back during a pop.
constinit std::array<std::atomic<Header*>, std::bit_width(kLargestPooled) + 1> pools{};
// Blocks of malloc's that the listener was given to free.
constinit std::atomic<Header*> for_others{};
constinit std::byte* slab = nullptr;
constinit std::size_t slab_left = 0;

void push(std::atomic<Header*>& list, Header* block) noexcept {
  block->next = list.load();
  while (!list.compare_exchange_weak(block->next, block)) {
  }
}

// For while the program has used up its address space. It is mapped with the library, and what is
// taken from it is never given back.
constexpr std::size_t kReserveBytes = std::size_t{4} << 20;
// The last of it is for small blocks only, which is enough to write why the recording ends.
constexpr std::size_t kLastResort = std::size_t{64} << 10;
alignas(Header) constinit std::array<std::byte, kReserveBytes> reserve{};
constinit std::size_t reserve_used = 0;

bool is_from_reserve(const void* block) noexcept {
  return reinterpret_cast<std::uintptr_t>(block) -
             reinterpret_cast<std::uintptr_t>(reserve.data()) <
         kReserveBytes;
}

std::byte* from_reserve(std::size_t size) {
  constexpr std::size_t kSmall = 256;
  size = (size + sizeof(Header) - 1) & ~(sizeof(Header) - 1);
  if (reserve_used + size > kReserveBytes - (size > kSmall ? kLastResort : 0))
    throw std::bad_alloc();
  return &reserve[std::exchange(reserve_used, reserve_used + size)];
}

std::byte* map(std::size_t size) noexcept {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED ? static_cast<std::byte*>(memory) : nullptr;
}

Header* from_kernel(std::size_t size) {
  if (size > kLargestPooled) {
    std::byte* memory = map(sizeof(Header) + size);
    return new (memory != nullptr ? memory : from_reserve(sizeof(Header) + size))
        Header{size, nullptr};
  }
  size = std::bit_ceil(std::max(size, kSmallest));
  std::atomic<Header*>& pool = pools[static_cast<unsigned>(std::bit_width(size))];
  for (Header* block = pool.load(); block != nullptr;) {
    if (pool.compare_exchange_weak(block, block->next)) return block;
  }
  if (slab_left < sizeof(Header) + size) {
    // A fork may come at any point, and must not find room that is not there.
    slab_left = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    slab = map(kSlab);
    if (slab == nullptr) return new (from_reserve(sizeof(Header) + size)) Header{size, nullptr};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    slab_left = kSlab;
  }
  slab_left -= sizeof(Header) + size;
  return new (slab + slab_left) Header{size, nullptr};
}

Header* from_malloc(std::size_t size) {
  for (Header* block = for_others.load() != nullptr ? for_others.exchange(nullptr) : nullptr;
       block != nullptr;) {
    Header* next = block->next;
    std::free(block);
    block = next;
  }
  const OwnWork own_work;
  void* memory = std::malloc(sizeof(Header) + size);
  if (memory == nullptr) throw std::bad_alloc();
  auto* block = new (memory) Header{0, nullptr};
  // The only pointer to it may be in the listener's memory, or be given up by a forked child.
  if (__lsan_ignore_object != nullptr) __lsan_ignore_object(block);
  return block;
}

}  // namespace
}  // namespace fiberscope

using namespace fiberscope;

void* operator new(std::size_t size) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  return (is_listener_thread() ? from_kernel(size) : from_malloc(size)) + 1;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  Header* block = static_cast<Header*>(memory) - 1;
  if (block->size > kLargestPooled) {
    if (!is_from_reserve(block)) munmap(block, sizeof(Header) + block->size);
  } else if (block->size != 0) {
    push(pools[static_cast<unsigned>(std::bit_width(block->size))], block);
  } else if (is_listener_thread()) {
    push(for_others, block);
  } else {
    std::free(block);
  }
}

void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
