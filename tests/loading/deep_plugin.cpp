// A plugin that uses each kind of function that fiberscope wraps, through each kind of reference.
#include <poll.h>
#include <ucontext.h>

#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "workloads/work.hpp"

using namespace workload;

namespace {

// A pointer in data that is read-only once the loader is done.
constexpr struct { void (*release)(void*); } kAllocator = {std::free};
const auto* volatile allocator = &kAllocator;

// The C library's own calls of malloc are always seen. Two thirds of its 96 MiB are freed here.
void free_what_the_c_library_allocated() {
  const std::string text((1 << 20) - 1, 'x');
  for (int i = 0; i < 32; ++i) {
    char* volatile copy = strdup(text.c_str());
    allocator->release(copy);
    copy = strdup(text.c_str());
    copy = static_cast<char*>(std::realloc(copy, 1));
    copy = strdup(text.c_str());
  }
}

void run_fibers() {
  boost::context::fiber([](boost::context::fiber&& home) {
    in_alpha([] { burn_cpu(100ms); });
    return std::move(home);
  }).resume();

  std::vector<char> stack(std::size_t{256} << 10);
  ucontext_t home;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &home;
  void (*const entry)() = [] { in_beta([] { burn_cpu(100ms); }); };
  makecontext(&fiber, entry, 0);
  swapcontext(&home, &fiber);
}

// The thread is started by the C++ library, which a C program loads along with this plugin.
void run_a_thread() {
  std::thread([] {
    in_gamma([] {
      int cut_short = 0;
      repeat_for_cpu(100ms, [&] {
        spin_for(100us);
        const timespec time{0, 50'000};
        if (ppoll(nullptr, 0, &time, nullptr) != 0) ++cut_short;
      });
      std::printf("%d waits cut short\n", cut_short);
    });
  }).join();
}

void print_protection_of(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (address >= std::stoul(line, nullptr, 16) &&
        address < std::stoul(line.substr(line.find('-') + 1), nullptr, 16)) {
      std::printf("its constants are %s\n", line.substr(line.find(' ') + 1, 3).c_str());
    }
  }
}

}  // namespace

extern "C" void work() {
  free_what_the_c_library_allocated();
  run_fibers();
  run_a_thread();
  print_protection_of(&kAllocator);
}
