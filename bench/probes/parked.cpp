// bench-parked FIBERS HEAP_MIB: an unmodified Boost.Fiber program at rest. That many fibers wait
// for a condition, and one for a mutex. The heap beside them is full of pointers and of small
// numbers.
#include <unistd.h>

#include <boost/fiber/all.hpp>
#include <cstdio>
#include <string>
#include <vector>

namespace {

boost::fibers::mutex guard;
boost::fibers::mutex never_released;
boost::fibers::condition_variable never_notified;

[[gnu::noinline]] void wait_as_all_do() {
  std::unique_lock lock(guard);
  never_notified.wait(lock);
}

[[gnu::noinline]] void wait_oddly() { const std::lock_guard lock(never_released); }

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const unsigned long fibers = std::stoul(argv[1]);
  std::vector<std::uintptr_t> heap(std::stoul(argv[2]) << 17);
  for (std::size_t index = 0; index < heap.size(); ++index) {
    const auto pointer = reinterpret_cast<std::uintptr_t>(&heap[index * 7919 % heap.size()]);
    heap[index] = index % 2 == 0 ? pointer : index;
  }
  never_released.lock();
  boost::fibers::fixedsize_stack stacks(4096 - 64);
  for (unsigned long index = 0; index <= fibers; ++index) {
    // The first wait binds the library's symbols, which takes a larger stack.
    if (index == 0 || index == fibers / 2) {
      boost::fibers::fiber(index == 0 ? wait_as_all_do : wait_oddly).detach();
    } else {
      boost::fibers::fiber(std::allocator_arg, stacks, wait_as_all_do).detach();
    }
    boost::this_fiber::yield();
  }
  std::puts("ready");
  std::fflush(stdout);
  pause();
  _exit(static_cast<int>(heap.size() % 2));
}
