#include "signals/no_fork.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <new>
#include <thread>

namespace fiberscope {
namespace {

std::timed_mutex fork_lock;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_fork_lock = false;

std::atomic<int> forks_waiting;

void before_fork() {
  forks_waiting.fetch_add(1);
  holds_fork_lock = fork_lock.try_lock_for(std::chrono::seconds(1));
  forks_waiting.fetch_sub(1);
}

void in_parent() {
  if (holds_fork_lock) fork_lock.unlock();
}

void in_child() {
  new (&fork_lock) std::timed_mutex;
  forks_waiting.store(0);
}

[[gnu::constructor]] void lock_around_forks() { pthread_atfork(before_fork, in_parent, in_child); }

}  // namespace

// The mutex is not fair, and a busy listener would have it again before a fork woke up.
NoFork::NoFork() noexcept {
  while (forks_waiting.load() != 0) std::this_thread::yield();
  fork_lock.lock();
}

NoFork::~NoFork() { fork_lock.unlock(); }

}  // namespace fiberscope
#endif
