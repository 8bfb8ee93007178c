// Measures, from inside busy workers, the share of their time that is taken from them. It is a
// library as well as a program, so that Julia can run the same loop.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "frames.hpp"

namespace {

using namespace std::chrono_literals;

std::uint64_t read_cycles() { return __builtin_ia32_rdtsc(); }

// Also the warm-up.
double measure_cycles_per_ns() {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t first = read_cycles();
  while (std::chrono::steady_clock::now() - start < 200ms) {
  }
  return static_cast<double>(read_cycles() - first) /
         static_cast<double>((std::chrono::steady_clock::now() - start).count());
}

struct Lost {
  double share = 0;
  double tick_us = 0;  // The median of the gaps in which the kernel's tick came.
};

long coarse_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_nsec;
}

std::chrono::seconds measured_time = 1s;

Lost measure_lost_time() {
  const double cycles_per_ns = measure_cycles_per_ns();
  const auto cycles_in = [&](std::chrono::nanoseconds time) {
    return static_cast<std::uint64_t>(static_cast<double>(time.count()) * cycles_per_ns);
  };
  // No interrupt is shorter. A longer gap is another process's time slice, and would drown the
  // rest.
  const std::uint64_t shortest = cycles_in(1us);
  const std::uint64_t longest = cycles_in(500us);
  const std::uint64_t total = cycles_in(measured_time);
  std::uint64_t lost = 0;
  std::vector<std::uint64_t> gaps(std::size_t{1} << 14);
  std::size_t count = 0;
  long tick = coarse_time();
  for (std::uint64_t last = read_cycles(), counted = 0; counted < total;) {
    const std::uint64_t now = read_cycles();
    const std::uint64_t gap = now - last;
    last = now;
    if (gap > longest) continue;
    counted += gap;
    if (gap <= shortest) continue;
    lost += gap;
    const long before = std::exchange(tick, coarse_time());
    if (tick != before && count < gaps.size()) gaps[count++] = gap;
  }
  gaps.resize(std::max<std::size_t>(count, 1));
  std::ranges::sort(gaps);
  return {static_cast<double>(lost) / static_cast<double>(total),
          static_cast<double>(gaps[count / 2]) / cycles_per_ns / 1000};
}

}  // namespace

extern "C" void print_lost_share(int workers) {
  std::vector<Lost> losses(static_cast<std::size_t>(workers));
  const auto work = [](Lost& lost) {
    // gperftools gives a timer of its own only to a thread that asks.
    if (void* enrol = dlsym(RTLD_DEFAULT, "ProfilerRegisterThread")) {
      reinterpret_cast<void (*)()>(enrol)();
    }
    bench::under_frames<30>([&] { lost = measure_lost_time(); });
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < losses.size(); ++i) others.emplace_back(work, std::ref(losses[i]));
    work(losses[0]);
  }
  double sum = 0;
  for (const Lost& lost : losses) sum += lost.share;
  std::printf("lost_percent %f\ntick_us %f\n", 100 * sum / workers, losses[0].tick_us);
  std::fflush(stdout);
}

// The arguments are the number of workers, and a word for the floor under a sampler: a signal that
// does nothing, each millisecond, from another thread ("signal") or from the CPU clock ("timer").
// With "served" it waits for a server to attach, and then measures for longer.
int main(int argc, char** argv) {
  std::signal(SIGWINCH, [](int) {});
  const std::string floor = argc > 2 ? argv[2] : "";
  if (floor == "served") {
    std::puts("ready");
    std::fflush(stdout);
    std::this_thread::sleep_for(1s);
    measured_time = 6s;
  }
  if (floor == "timer") {
    sigevent event{.sigev_signo = SIGWINCH, .sigev_notify = SIGEV_SIGNAL};
    timer_t timer{};
    const itimerspec often{{0, 1'000'000}, {0, 1'000'000}};
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
    timer_settime(timer, 0, &often, nullptr);
  }
  const std::jthread sender([&floor, worker = pthread_self()](const std::stop_token& stop) {
    for (auto due = std::chrono::steady_clock::now();
         floor == "signal" && !stop.stop_requested();) {
      std::this_thread::sleep_until(due += 1ms);
      pthread_kill(worker, SIGWINCH);
    }
  });
  print_lost_share(argc > 1 ? std::stoi(argv[1]) : 1);
}
