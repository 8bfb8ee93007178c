// kinds-locks SCENARIO: Boost.Fiber programs that know nothing of fiberscope. Each prints the
// addresses of its mutexes and "ready", and goes on until it is ended.
//
//   all       a fiber in each kind of wait          ring      three fibers in a ring of mutexes
//   join      one joins another that wants its lock   main    the main fiber is in a ring of two
//   timed     a ring that a timeout will break       pthread   a parked fiber has a std::mutex
//   threads   two threads lock in opposite orders    stealing  as pthread, but another can resume
//   it handover  fibers and threads that take two mutexes in turn, and never both
#include <unistd.h>

#include <boost/fiber/all.hpp>
#include <cstdio>
#include <mutex>
#include <string_view>
#include <thread>

#include "switches/work.h"

namespace {

using namespace std::chrono_literals;
namespace fibers = boost::fibers;
using boost::this_fiber::sleep_for;

std::array<fibers::mutex, 3> mutexes;
std::mutex table_mutex;
std::mutex index_mutex;

template <typename... Call>
void start(Call&&... call) {
  fibers::fiber(std::forward<Call>(call)...).detach();
}

void say_ready() {
  std::printf("%p %p %p %p ready\n", static_cast<void*>(mutexes.data()),
              static_cast<void*>(&mutexes[1]), static_cast<void*>(&mutexes[2]),
              static_cast<void*>(&table_mutex));
  std::fflush(stdout);
}

FRAME void deposit() {
  const std::lock_guard first(mutexes[0]);
  sleep_for(10ms);
  const std::lock_guard second(mutexes[1]);  // The line of deposit.
}

FRAME void withdraw() {
  const std::lock_guard first(mutexes[1]);
  sleep_for(10ms);
  const std::lock_guard second(mutexes[2]);  // The line of withdraw.
}

FRAME void audit() {
  const std::lock_guard first(mutexes[2]);
  sleep_for(10ms);
  const std::lock_guard second(mutexes[0]);  // The line of audit.
}

FRAME void bystander() { const std::lock_guard lock(mutexes[0]); }

FRAME void hold_and_sleep() {
  const std::lock_guard lock(mutexes[0]);
  sleep_for(1h);
}

FRAME void await_condition() {
  // What follows the condition variable looks like a mutex's owner.
  struct {
    fibers::condition_variable condition;
    fibers::context* decoy = fibers::context::active();
  } state;
  std::unique_lock lock(mutexes[1]);
  state.condition.wait(lock);
}

FRAME void receive() { fibers::buffered_channel<int>(2).value_pop(); }

FRAME void await_future() {
  fibers::promise<int> promise;
  promise.get_future().get();
}

FRAME void join_sleeper() { fibers::fiber(hold_and_sleep).join(); }

FRAME void hold_and_join() {
  const std::lock_guard lock(mutexes[0]);
  fibers::fiber(bystander).join();
}

FRAME void try_both(fibers::timed_mutex* first, fibers::timed_mutex* second) {
  const std::lock_guard lock(*first);
  sleep_for(10ms);
  if (second->try_lock_for(1h)) second->unlock();
}

FRAME void flush_table() {
  const std::lock_guard lock(table_mutex);
  sleep_for(1h);  // The line of flush_table.
}

FRAME void hold_index() {
  const std::lock_guard lock(index_mutex);
  sleep_for(1h);
}

FRAME void read_table() {
  sleep_for(10ms);
  say_ready();
  const std::lock_guard lock(table_mutex);  // The line of read_table.
}

FRAME void lock_both(std::mutex* first, std::mutex* second) {
  const std::lock_guard held(*first);
  usleep(50'000);
  const std::lock_guard wanted(*second);
}

template <typename Mutex, typename Pause>
FRAME void take_in_turn(Mutex* first, Mutex* second, unsigned seed, Pause pause) {
  for (;; std::swap(first, second)) {
    const std::lock_guard lock(*first);
    pause(std::chrono::microseconds(rand_r(&seed) % 8 == 0 ? 120'000 : 300));
  }
}

void hand_over() {
  for (unsigned seed = 0; seed < 4; ++seed) {
    start([seed] {
      take_in_turn(&mutexes.at(seed % 2), &mutexes.at(1 - seed % 2), seed,
                   [](auto time) { sleep_for(time); });
    });
    std::thread([seed] {
      take_in_turn(&table_mutex, &index_mutex, seed,
                   [](auto time) { std::this_thread::sleep_for(time); });
    }).detach();
  }
}

void share_work() {
  fibers::use_scheduling_algorithm<fibers::algo::shared_work>();
  sleep_for(1h);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc == 2 ? argv[1] : "";
  std::array<fibers::timed_mutex, 2> timed;
  if (scenario == "all") {
    for (auto* body : {join_sleeper, await_condition, receive, await_future}) start(body);
    sleep_for(1ms);
    for (int count = 0; count < 100; ++count) start(bystander);
  } else if (scenario == "ring") {
    for (auto* body : {deposit, withdraw, audit, bystander}) start(body);
  } else if (scenario == "join") {
    start(hold_and_join);
  } else if (scenario == "main") {
    start(deposit);
    const std::lock_guard first(mutexes[1]);
    sleep_for(20ms);
    say_ready();
    const std::lock_guard second(mutexes[0]);
  } else if (scenario == "timed") {
    start(try_both, timed.data(), &timed[1]);
    start(try_both, &timed[1], timed.data());
  } else if (scenario == "threads") {
    std::thread(lock_both, &table_mutex, &index_mutex).detach();
    std::thread(lock_both, &index_mutex, &table_mutex).detach();
  } else if (scenario == "handover") {
    hand_over();
  } else {
    if (scenario == "stealing") {
      std::thread(share_work).detach();
      fibers::use_scheduling_algorithm<fibers::algo::shared_work>();
    }
    for (auto* body : {hold_index, flush_table, read_table}) start(body);
    sleep_for(1h);
  }
  sleep_for(100ms);
  say_ready();
  sleep_for(1h);
}
