// Times malloc and free as the program finds them, and the allocator's own, in alternate stretches
// of a few milliseconds, so that both meet the same machine. The argument is the allocator's
// library.
#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstdio>

namespace {

constexpr int kStretches = 100;
constexpr std::size_t kPairs = 200'000;

// Each call is a call and a jump through a pointer, as one through the PLT is.
template <int kWhich>
struct Allocator {
  static inline void* (*allocate)(std::size_t);
  static inline void (*release)(void*);
  [[gnu::noinline]] static void* call_allocate(std::size_t size) { return allocate(size); }
  [[gnu::noinline]] static void call_release(void* block) { release(block); }

  static void find_in(void* library) {
    allocate = reinterpret_cast<decltype(allocate)>(dlsym(library, "malloc"));
    release = reinterpret_cast<decltype(release)>(dlsym(library, "free"));
  }

  // 64 blocks of 16 to 520 bytes stay live, and each is replaced in turn.
  [[gnu::noinline]] static double stretch_ns() {
    std::array<void*, 64> blocks{};
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < kPairs; ++i) {
      void*& block = blocks[i % blocks.size()];
      call_release(block);
      block = call_allocate(16 + i * 37 % 64 * 8);
    }
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    for (void* block : blocks) call_release(block);
    return taken.count();
  }
};

}  // namespace

int main(int /*argc*/, char** argv) {
  Allocator<0>::find_in(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
  Allocator<1>::find_in(RTLD_DEFAULT);
  double plain = 0;
  double found = 0;
  for (int i = 0; i < kStretches; ++i) {
    plain += Allocator<0>::stretch_ns();
    found += Allocator<1>::stretch_ns();
  }
  constexpr double kAll = kStretches * kPairs;
  std::printf("plain_ns %f\nfound_ns %f\nbytes %f\n", plain / kAll, found / kAll, kAll * 268);
}
