// The malloc family, new and delete. Each counts down to the next sampled byte, and otherwise ends
// in a tail call of the real function. Nothing here allocates.
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "../preload/next_function.hpp"
#include "collector/allocation_tap.hpp"

namespace fiberscope {
namespace {

constinit AllocationTap tap{};

struct Countdown {
  std::uint64_t left;      // Up to and including the sampled byte. Zero: none has been drawn.
  std::uint64_t interval;  // That it was drawn with. Zero: it was cut, and ends in no sample.
  bool looking_up;
  std::uint32_t aligned_calls;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Countdown countdown{};

// Exponential distances have no memory, so one may be cut, or be left from an earlier profile.
[[gnu::always_inline]] inline bool passes_unsampled(std::size_t size) noexcept {
  if (size < countdown.left) [[likely]] {
    countdown.left -= size;
    return true;
  }
  if (tap.interval.load(std::memory_order_relaxed) != 0) return false;
  countdown.left = 0;
  return true;
}

// A long distance is cut short, so that every thread soon follows a change of the interval.
void count_down(std::uint64_t distance, std::uint64_t interval) noexcept {
  constexpr std::uint64_t kLongest = std::uint64_t{256} << 10;
  countdown.left = std::min(distance, kLongest);
  countdown.interval = distance <= kLongest ? interval : 0;
}

// The interval under which it is sampled, or zero.
[[gnu::noinline]] std::uint64_t choose(std::size_t size) noexcept {
  const std::uint64_t interval = passes_unsampled(size) ? 0 : tap.interval.load();
  if (interval == 0) return 0;
  const auto draw = tap.calls.load()->draw;
  std::uint64_t drawn_with = countdown.left != 0 ? countdown.interval : 0;
  if (drawn_with == 0) {
    const std::uint64_t distance = countdown.left + draw(interval);
    if (distance > size) return count_down(distance - size, interval), 0;
    drawn_with = interval;
  }
  count_down(draw(interval), interval);
  return drawn_with;
}

using Size = std::size_t;

FIBERSCOPE_NEXT(malloc, void*(Size));
FIBERSCOPE_NEXT(free, void(void*));
FIBERSCOPE_NEXT(calloc, void*(Size, Size));
FIBERSCOPE_NEXT(realloc, void*(void*, Size));
FIBERSCOPE_NEXT(reallocarray, void*(void*, Size, Size));
FIBERSCOPE_NEXT(posix_memalign, int(void**, Size, Size));
FIBERSCOPE_NEXT(aligned_alloc, void*(Size, Size));
FIBERSCOPE_NEXT(memalign, void*(Size, Size));
FIBERSCOPE_NEXT(valloc, void*(Size));
FIBERSCOPE_NEXT(pvalloc, void*(Size));

// All are found at the first call of any, which may come before this library's constructors. A
// later search could come from inside dlerror(), and would free the message that it is working on.
void find_the_family() noexcept {
  [](auto&... each) { (each.look_up(), ...); }(
      next_free, next_malloc, next_calloc, next_realloc, next_reallocarray, next_posix_memalign,
      next_aligned_alloc, next_memalign, next_valloc, next_pvalloc);
}

// Null while the loader allocates for this very search, which it can do without.
template <typename Function>
[[gnu::noinline]] Function* find(Next<Function>& next) noexcept {
  if (std::exchange(countdown.looking_up, true)) return nullptr;
  if (next_free.known() == nullptr) find_the_family();
  Function* function = next.get();
  countdown.looking_up = false;
  return function;
}

template <typename Function>
Function* real(Next<Function>& next) noexcept {
  Function* function = next.known();
  return function != nullptr ? function : find(next);
}

[[gnu::always_inline]] inline void* note(void* block, std::size_t size,
                                         std::uint64_t interval) noexcept {
  if (interval != 0 && block != nullptr)
    tap.calls.load()->sampled(block, size, interval, caller_registers());
  return block;
}

// It may throw, and its new-handler may switch fibers, so nothing is held across the call.
template <typename... More>
[[gnu::noinline]] void* allocate_slowly(std::size_t size, More... more,
                                        Next<void*(std::size_t, More...)>& next) {
  const auto function = real(next);
  if (function == nullptr) return nullptr;
  const std::uint64_t interval = choose(size);
  return note(function(size, more...), size, interval);
}

template <typename... More>
[[gnu::always_inline]] inline void* allocate(Next<void*(std::size_t, More...)>& next,
                                             std::size_t size, More... more) {
  // A countdown begins only once the real functions are known.
  if (size < countdown.left) [[likely]] {
    countdown.left -= size;
    return next.known()(size, more...);
  }
  const auto function = next.known();
  if (function != nullptr && passes_unsampled(size)) return function(size, more...);
  return allocate_slowly<More...>(size, more..., next);
}

// For the functions that an allocator may build on its own malloc, which would count them twice.
template <typename Call>
[[gnu::always_inline]] inline void* allocate_once(std::size_t size, Call call) noexcept {
  const std::uint64_t interval = passes_unsampled(size) ? 0 : choose(size);
  const std::uint64_t left = std::exchange(countdown.left, UINT64_MAX);
  void* block = call();
  countdown.left = left;
  return note(block, size, interval);
}

template <typename... Arguments>
[[gnu::always_inline]] inline void* allocate_once(std::size_t size, Next<void*(Arguments...)>& next,
                                                  Arguments... arguments) noexcept {
  const auto function = real(next);
  return function != nullptr ? allocate_once(size, [&] { return function(arguments...); })
                             : nullptr;
}

// Out of line, because a new-handler may move the fiber to another thread between two calls.
[[gnu::noinline]] std::uint32_t aligned_calls() noexcept {
  asm volatile("");
  return countdown.aligned_calls;
}

// An allocator may build its aligned new on aligned_alloc, which has then counted the block.
template <typename... More>
[[gnu::always_inline]] inline void* allocate_aligned(Next<void*(std::size_t, More...)>& next,
                                                     std::size_t size, More... more) {
  const std::uint32_t before = aligned_calls();
  void* block = next.get()(size, more...);
  return aligned_calls() == before ? note(block, size, choose(size)) : block;
}

bool may_be_sampled(const void* block, std::memory_order order) noexcept {
  return tap.live[AllocationTap::bucket_of(block)].load(order) != 0;
}

// The count may be of another thread's block, and then only acquiring it publishes `calls`.
[[gnu::always_inline]] inline void note_free(const void* block) noexcept {
  if (may_be_sampled(block, std::memory_order_acquire)) tap.calls.load()->freeing(block);
}

// A call that fails leaves the old block as it was.
template <typename... Sizes>
[[gnu::always_inline]] inline void* reallocate(std::size_t size, Next<void*(void*, Sizes...)>& next,
                                               void* block, Sizes... sizes) noexcept {
  const auto function = real(next);
  if (function == nullptr) return nullptr;
  const bool is_sampled = may_be_sampled(block, std::memory_order_acquire);
  void* ticket = is_sampled ? tap.calls.load()->maybe_freeing(block) : nullptr;
  return allocate_once(size, [&] {
    void* moved = function(block, sizes...);
    if (ticket != nullptr)
      tap.calls.load()->maybe_freed(ticket, block, moved != nullptr || size == 0);
    return moved;
  });
}

template <typename... More>
[[gnu::noinline]] void release_slowly(void* block, More... more,
                                      Next<void(void*, More...)>& next) noexcept {
  note_free(block);
  if (const auto function = real(next)) function(block, more...);
}

template <typename... More>
[[gnu::always_inline]] inline void release(Next<void(void*, More...)>& next, void* block,
                                           More... more) {
  const auto function = next.known();
  if (function != nullptr && !may_be_sampled(block, std::memory_order_relaxed)) [[likely]] {
    return function(block, more...);
  }
  release_slowly<More...>(block, more..., next);
}

// It is never null, which spares the commonest call a test.
void first_free(void* block);
constinit std::atomic<void (*)(void*)> plain_free{first_free};
void first_free(void* block) {
  const auto function = real(next_free);
  if (function == nullptr) return;
  plain_free.store(function, std::memory_order_relaxed);
  function(block);
}

// The C++ library's new calls malloc, and is counted there. An allocator's own new does not.
template <typename Function>
bool is_allocators_own(const Next<Function>& next) noexcept {
  Dl_info of_new{};
  Dl_info of_malloc{};
  return next.known() != nullptr && dladdr(reinterpret_cast<void*>(next.known()), &of_new) != 0 &&
         dladdr(reinterpret_cast<void*>(next_malloc.known()), &of_malloc) != 0 &&
         of_new.dli_fbase == of_malloc.dli_fbase;
}

}  // namespace

AllocationTap* fiberscope_private_allocation_tap() noexcept { return &tap; }

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)

// The wrappers have names of their own in C++, so that the compiler assumes nothing of them.
#define WRAPPER(Result, name, ...)                                                          \
  extern "C" [[gnu::visibility("default")]] Result wrap_##name(__VA_ARGS__) __asm__(#name); \
  Result wrap_##name(__VA_ARGS__)

WRAPPER(void*, malloc, Size size) { return allocate(next_malloc, size); }
WRAPPER(void, free, void* block) {
  if (may_be_sampled(block, std::memory_order_relaxed)) [[unlikely]] {
    return release_slowly(block, next_free);
  }
  plain_free.load(std::memory_order_relaxed)(block);
}
WRAPPER(void*, valloc, Size size) { return allocate_once(size, next_valloc, size); }
WRAPPER(void*, pvalloc, Size size) { return allocate_once(size, next_pvalloc, size); }
WRAPPER(void*, memalign, Size alignment, Size size) {
  return allocate_once(size, next_memalign, alignment, size);
}
WRAPPER(void*, aligned_alloc, Size alignment, Size size) {
  ++countdown.aligned_calls;
  return allocate_once(size, next_aligned_alloc, alignment, size);
}
// If the product overflows, the call fails and nothing is noted.
WRAPPER(void*, calloc, Size count, Size size) {
  return allocate_once(count * size, next_calloc, count, size);
}

WRAPPER(void*, realloc, void* block, Size size) {
  return reallocate(size, next_realloc, block, size);
}

WRAPPER(void*, reallocarray, void* block, Size count, Size size) {
  Size total = 0;
  if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
  return reallocate(total, next_reallocarray, block, count, size);
}

WRAPPER(int, posix_memalign, void** out, Size alignment, Size size) {
  const auto function = real(next_posix_memalign);
  int error = ENOMEM;
  allocate_once(size, [&] {
    if (function != nullptr) error = function(out, alignment, size);
    return error == 0 ? *out : nullptr;
  });
  return error;
}

// Sizes, alignments and the address of std::nothrow are all passed as one word.
#define WORDS_0(type)
#define WORDS_1(type) , type a
#define WORDS_2(type) , type a, type b

#define NEW(name, words, count)                                         \
  FIBERSCOPE_NEXT(name, void*(Size WORDS_##words(Size)));               \
  static const bool counts_##name = is_allocators_own(next_##name);     \
  WRAPPER(void*, name, Size size WORDS_##words(Size)) {                 \
    if (counts_##name) return count(next_##name, size WORDS_##words()); \
    return next_##name.get()(size WORDS_##words());                     \
  }

#define DELETE(name, words)                               \
  FIBERSCOPE_NEXT(name, void(void* WORDS_##words(Size))); \
  WRAPPER(void, name, void* block WORDS_##words(Size)) {  \
    release(next_##name, block WORDS_##words());          \
  }

NEW(_Znwm, 0, allocate)
NEW(_Znam, 0, allocate)
NEW(_ZnwmRKSt9nothrow_t, 1, allocate)
NEW(_ZnamRKSt9nothrow_t, 1, allocate)
NEW(_ZnwmSt11align_val_t, 1, allocate_aligned)
NEW(_ZnamSt11align_val_t, 1, allocate_aligned)
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, 2, allocate_aligned)
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, 2, allocate_aligned)

DELETE(_ZdlPv, 0)
DELETE(_ZdaPv, 0)
DELETE(_ZdlPvm, 1)
DELETE(_ZdaPvm, 1)
DELETE(_ZdlPvRKSt9nothrow_t, 1)
DELETE(_ZdaPvRKSt9nothrow_t, 1)
DELETE(_ZdlPvSt11align_val_t, 1)
DELETE(_ZdaPvSt11align_val_t, 1)
DELETE(_ZdlPvmSt11align_val_t, 2)
DELETE(_ZdaPvmSt11align_val_t, 2)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t, 2)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t, 2)

// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)

}  // namespace fiberscope
