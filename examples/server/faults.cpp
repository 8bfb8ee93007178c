#include "faults.hpp"

#include <atomic>
#include <cstdio>
#include <thread>

#include "green/mutex.hpp"
#include "server.hpp"

namespace example {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> log_is_slow = false;
std::atomic<int> transfers = 0;

void transfer(green::Mutex& from, green::Mutex& to) {
  const std::lock_guard first(from);
  // However busy the machine is, both take their first mutex before either asks for its second.
  for (++transfers; transfers < 2;) green::sleep(10ms);
  const std::lock_guard second(to);
}

// It stands for a write to a slow disk.
[[gnu::noinline]] void rotate_log() { std::this_thread::sleep_for(80ms); }

void make_thumbnail() {
  const auto end = std::chrono::steady_clock::now() + 400us;
  while (std::chrono::steady_clock::now() < end) {
  }
}

}  // namespace

void plant_deadlock() {
  static green::Channel<int> messages;
  static green::Mutex savings;
  static green::Mutex checking;
  for (int i = 0; i < 100'000; ++i) {
    green::spawn({.name = "session", .stack_bytes = 16384}, [] { messages.receive(); });
    if (i % 100 == 0) green::yield();
  }
  green::spawn({.name = "deposit"}, [] { transfer(checking, savings); });
  green::spawn({.name = "withdraw"}, [] { transfer(savings, checking); });
  while (transfers < 2) green::sleep(10ms);
  green::sleep(200ms);
  std::puts("planted");
  std::fflush(stdout);
}

void plant_blocking_call() { log_is_slow = true; }

void log_request() {
  static std::atomic<unsigned> requests = 0;
  if (log_is_slow && ++requests % 200 == 20) rotate_log();
}

void plant_crowd(Deadline deadline) {
  green::spawn({.name = "gallery", .pinned_to = kAcceptingWorker}, [deadline] {
    for (green::sleep(100ms); std::chrono::steady_clock::now() < deadline; green::sleep(400ms)) {
      for (int i = 0; i < 200; ++i) {
        green::spawn({.name = "thumbnail", .pinned_to = kAcceptingWorker}, make_thumbnail);
      }
    }
  });
}

}  // namespace example
