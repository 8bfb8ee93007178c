// Parks many tasks of 22 frames, and measures one thing: `bench-crowd WHAT hooks|boost COUNT`.
#include <fiberscope/hooks.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <chrono>
#include <cstdio>
#include <fiberscope/session.hpp>
#include <fstream>
#include <thread>

#include "frames.hpp"

namespace {

namespace context = boost::context;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kStack = 4096;

struct NotFreed {
  void deallocate(context::stack_context&) noexcept {}
};

// With the entry function and the one that switches, there are 22 frames.
void park_through_hooks(char* stack) {
  const fiberscope_task_info info{
      .size = sizeof info, .pointer = stack, .stack = stack, .stack_size = kStack, .name = "idle"};
  fiberscope_task* task = fiberscope_task_create(&info);
  const auto entry = [](context::detail::transfer_t from) {
    fiberscope_switch_end(static_cast<fiberscope_task*>(from.data));
    bench::under_frames<21>([&] {
      fiberscope_switch_begin();
      context::detail::jump_fcontext(from.fctx, nullptr);
    });
  };
  void* made = context::detail::make_fcontext(stack + kStack, kStack, entry);
  fiberscope_switch_begin();
  context::detail::jump_fcontext(made, task);
  fiberscope_switch_end(nullptr);
}

void park_unannounced(char* stack) {
  const context::preallocated place(stack + kStack, kStack, {kStack, stack + kStack});
  context::fiber fiber(std::allocator_arg, place, NotFreed(), [](context::fiber&& back) {
    bench::under_frames<21>([&] { back = std::move(back).resume(); });
    return std::move(back);
  });
  // Never destroyed, which would unwind it.
  new (stack) context::fiber(std::move(fiber).resume());
}

double resident_bytes() {
  double size = 0;
  double pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * getpagesize();
}

double milliseconds(Clock::duration time) { return static_cast<double>(time.count()) / 1e6; }

void measure_first_walk(std::size_t count, double resident_before) {
  // A session that stops at once walks every task once, in its last round.
  const Clock::time_point start = Clock::now();
  fiberscope_options options{.size = sizeof options, .all_tasks = 1};
  fiberscope_session* session = nullptr;
  fiberscope_session_start(&options, &session);
  fiberscope_session_stop(session);
  std::printf("walk_ms %f\n", milliseconds(Clock::now() - start));
  std::printf("bytes_per_task %f\n",
              (resident_bytes() - resident_before) / static_cast<double>(count));
  fiberscope_recording* raw = nullptr;
  fiberscope_session_fetch(session, &raw);
  std::size_t whole = 0;
  fiberscope::Recording(raw).for_each([&](const fiberscope_sample& sample) {
    whole += sample.worker < 0 && sample.depth >= 22 && sample.end == std::string("root") ? 1 : 0;
  });
  std::printf("found_percent %f\n", 100 * static_cast<double>(whole) / static_cast<double>(count));
}

// For a run under `fiberscope record`, whose budget spreads the first walk over time.
void await_settling(std::size_t count) { std::this_thread::sleep_for(500ms + 4us * count); }

void measure_idling(std::size_t count, double resident_before) {
  await_settling(count);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  std::printf("cpu_percent %f\n",
              100 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
  std::printf("bytes_per_task %f\n",
              (resident_bytes() - resident_before) / static_cast<double>(count));
}

void measure_heartbeat() {
  std::vector<Clock::duration> delays;
  for (auto due = Clock::now() + 1ms; delays.size() < 500; due = Clock::now() + 1ms) {
    std::this_thread::sleep_until(due);
    delays.push_back(Clock::now() - due);
  }
  std::ranges::sort(delays);
  std::printf("delay_us %f\n", 1000 * milliseconds(delays[delays.size() * 95 / 100]));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::size_t count = std::stoul(arguments.at(3));
  auto* stacks = static_cast<char*>(mmap(nullptr, count * kStack, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
  if (stacks == MAP_FAILED) return std::perror("mmap"), 1;
  const double resident = resident_bytes();
  const auto park = arguments[2] == "hooks" ? park_through_hooks : park_unannounced;
  for (std::size_t i = 0; i < count; ++i) park(stacks + i * kStack);
  if (arguments[1] == "walk") measure_first_walk(count, resident);
  if (arguments[1] == "idle") measure_idling(count, resident);
  if (arguments[1] == "stay") {
    await_settling(count);
    std::puts("settled");
    std::fflush(stdout);
    std::this_thread::sleep_for(10s);
  }
  if (arguments[1] == "heartbeat") {
    const fiberscope::Session session({.all_tasks = true});
    measure_heartbeat();
  }
}
