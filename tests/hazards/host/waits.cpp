// Scenarios in which the profiler's signal must not be felt.
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include <csignal>
#include <latch>
#include <thread>
#include <tuple>

#include "scenario.hpp"

using namespace workload;

namespace {

void block_by_name(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace

// With work before each, so that a signal is often on its way as the wait begins.
void workload::wait_in_every_way() {
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  std::array<int, 2> sockets{};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data());
  const timeval brief{0, 200};
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief);
  sigset_t none;
  sigemptyset(&none);
  const timespec time{0, 200'000};
  epoll_event event{};
  const std::initializer_list<Body> waits = {
      [] { REQUIRE(usleep(200) == 0); },
      [] { REQUIRE(poll(nullptr, 0, 1) == 0); },
      [&] { REQUIRE(ppoll(nullptr, 0, &time, &none) == 0); },
      [left = brief]() mutable { REQUIRE(select(0, nullptr, nullptr, nullptr, &left) == 0); },
      [&] { REQUIRE(epoll_wait(epoll, &event, 1, 1) == 0); },
      [&] { REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, 0, &time, nullptr) == 0); },
      [&] { REQUIRE(sigtimedwait(&none, nullptr, &time) < 0 && errno == EAGAIN); },
      [&] { REQUIRE(read(sockets[0], &event, 1) < 0 && errno == EAGAIN); }};
  for (const Body& wait : waits) {
    spin_for(50us);
    wait();
  }
  for (const int descriptor : {epoll, sockets[0], sockets[1]}) close(descriptor);
}

SCENARIO(waits) {
  on_threads(3, [](unsigned) {
    for (int i = 0; i < 60; ++i) wait_in_every_way();
  });
}

// It prints the callback's true share of the time.
SCENARIO(idle_loop) {
  static std::chrono::nanoseconds in_callbacks{};
  uv_timer_t timer;
  uv_timer_init(uv_default_loop(), &timer);
  const auto callback = [](uv_timer_t* self) {
    static int calls = 0;
    in_alpha([] { in_callbacks += spin_for(500us); });
    if (++calls == 100) uv_timer_stop(self);
  };
  uv_timer_start(&timer, callback, 5, 5);
  const auto start = std::chrono::steady_clock::now();
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  std::printf("%f\n", 1.0 * in_callbacks / (std::chrono::steady_clock::now() - start));
}

SCENARIO(errno_sentinel) {
  constexpr int kSentinel = 4242;
  const auto strand = Strand::make(runtime_named(argument), true, [](Strand& self) {
    for (;;) self.park();
  });
  volatile int& error = errno;
  repeat_for_cpu(250ms, [&] {
    error = kSentinel;
    for (int i = 0; i < 1000; ++i) {
      if (i % 100 == 0) strand->resume();
      REQUIRE(error == kSentinel);
    }
  });
}

SCENARIO(blocks_the_signal) {
  on_threads(2, [](unsigned index) {
    if (index == 1) block_by_name(SIGURG);
    (index == 0 ? in_alpha : in_beta)([] { burn_cpu(200ms); });
    if (index == 0) return;
    sigset_t all;
    sigfillset(&all);
    const timespec no_time{};
    REQUIRE(sigtimedwait(&all, nullptr, &no_time) < 0);
  });
}

SCENARIO(replaces_the_handler) {
  static std::atomic<int> received = 0;
  in_alpha([] { burn_cpu(100ms); });
  std::signal(SIGURG, [](int) { ++received; });
  in_beta([] { burn_cpu(100ms); });
  REQUIRE(received == 0);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
// SIGUSR1 is of no concern to the profiler, so it shows what the C library itself does.
void require_same_action_as_alone(sighandler_t (*install)(int, sighandler_t), int interrupts) {
  const sighandler_t handler = [](int) {};
  const auto action_of = [&](int signal) {
    siginterrupt(signal, interrupts);
    install(signal, handler);
    REQUIRE(install(signal, handler) == handler);
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return std::tuple(action.sa_handler, action.sa_flags, sigismember(&action.sa_mask, signal));
  };
  REQUIRE(action_of(SIGURG) == action_of(SIGUSR1));
}
#pragma GCC diagnostic pop

SCENARIO(borrows_the_signal) {
  static std::atomic<int> received = 0;
  burn_cpu(20ms);
  const sighandler_t count = [](int) { ++received; };
  for (int i = 0; i < 30; ++i) {
    const sighandler_t earlier = std::signal(SIGURG, count);
    repeat_for_cpu(4ms, [=] { std::signal(SIGURG, count); });
    std::signal(SIGURG, earlier);
    struct sigaction restored {};
    sigaction(SIGURG, nullptr, &restored);
    REQUIRE(earlier == SIG_DFL || (restored.sa_flags & SA_ONSTACK) != 0);
    in_alpha([] { burn_cpu(15ms); });
  }
  REQUIRE(received == 0);
  for (const int interrupts : {1, 0}) {
    for (const auto install : {signal, ssignal, sysv_signal})
      require_same_action_as_alone(install, interrupts);
  }
}

SCENARIO(resets_every_signal) {
  // For long enough that some of the profiler's signals come while they are ignored.
  repeat_for_cpu(40ms, [] {
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  });
  in_alpha([] { burn_cpu(400ms); });
}

// Spins until that far into a millisecond. Returns how long that took, less the waits for a core.
[[gnu::noinline]] static std::chrono::nanoseconds spin_to_phase(std::chrono::nanoseconds phase) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point last = Clock::now();
  const Clock::time_point end = last + (phase - last.time_since_epoch() % 1ms + 1ms) % 1ms;
  std::chrono::nanoseconds on_core{};
  while (last < end) {
    const Clock::time_point now = Clock::now();
    if (now - last < 500us) on_core += now - last;
    last = now;
  }
  return on_core;
}

// It prints the first fifth's true share of the time on a core.
SCENARIO(lockstep) {
  std::array<std::chrono::nanoseconds, 2> spent{};
  repeat_for_cpu(700ms, [&] {
    in_alpha([&] { spent[0] += spin_to_phase(200us); });
    in_beta([&] { spent[1] += spin_to_phase(0us); });
  });
  std::printf("%f\n", 1.0 * spent[0] / (spent[0] + spent[1]));
}

SCENARIO(many_busy_workers) {
  constexpr unsigned kWorkers = 64;
  std::latch started(kWorkers);
  std::atomic<unsigned> done = 0;
  std::atomic<bool> stop = false;
  on_threads(kWorkers, [&](unsigned index) {
    started.arrive_and_wait();
    (index % 4 == 0 ? in_alpha : in_beta)([&] {
      burn_cpu(30ms);
      if (++done == kWorkers) stop = true;
      spin_until_set(stop);
    });
  });
}

SCENARIO(many_idle_threads) {
  std::latch end(1);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 1000; ++i) threads.emplace_back([&] { end.wait(); });
  in_alpha([] { burn_cpu(600ms); });
  end.count_down();
}
