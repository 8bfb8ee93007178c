// serve-host SCENARIO: a Boost.Fiber server that knows nothing of fiberscope. 200 fibers wait for
// an order, and one has a name that is markup.
//
//   busy    computes three times as long in `heavy` as in `light`     idle  only waits
//   fork    is idle, and has two children that compute in `in_child`  daemon  the same, and exits
//
// SIGUSR1 has it keep 64 MiB, and allocate and free 128 more. SIGUSR2 has it stall three times.
#include <sys/prctl.h>
#include <unistd.h>

#include <boost/fiber/all.hpp>
#include <csignal>
#include <cstdio>
#include <string_view>

#include "switches/work.h"

namespace {

using namespace std::chrono_literals;
using boost::fibers::fiber;
using boost::this_fiber::sleep_for;

volatile std::sig_atomic_t asked = 0;
void* volatile last_block = nullptr;
constexpr std::size_t kBlockBytes = std::size_t{16} << 20;

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

FRAME void await_order() {
  static boost::fibers::buffered_channel<int> orders(2);
  orders.value_pop();
}

// The lengths are out of step with the kernel's tick.
FRAME void heavy() { compute_for(2190); }
FRAME void light() { compute_for(730); }
FRAME void in_child() { compute_for(1000); }

FRAME void work(void (*step)()) {
  for (;; boost::this_fiber::yield()) step();
}

FRAME void keep_blocks() {
  for (int count = 0; count < 4; ++count) last_block = std::malloc(kBlockBytes);
}

FRAME void churn_blocks() {
  for (int count = 0; count < 8; ++count) {
    last_block = std::malloc(kBlockBytes);
    std::free(last_block);
  }
}

FRAME void block_worker() {
  for (int count = 0; count < 3; ++count) {
    usleep(400'000);
    sleep_for(100ms);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc == 2 ? argv[1] : "";
  prctl(PR_SET_NAME, R"(<b>"a\b"</b>)");
  for (const int signal : {SIGUSR1, SIGUSR2})
    std::signal(signal, [](int number) { asked = number; });
  bool is_child = false;
  if (scenario == "fork" || scenario == "daemon") {
    for (int count = 0; count < 2 && !is_child; ++count) is_child = fork() == 0;
    if (!is_child && scenario == "daemon") _exit(0);
  }
  if (is_child) fiber(work, in_child).detach();
  if (scenario == "busy") {
    for (auto* step : {heavy, light}) fiber(work, step).detach();
  }
  for (int count = 0; count < 200; ++count) fiber(await_order).detach();
  sleep_for(10ms);
  if (!is_child || scenario == "daemon") say("ready");
  for (const auto end = std::chrono::steady_clock::now() + 170s;
       std::chrono::steady_clock::now() < end; sleep_for(20ms)) {
    const int signal = asked;
    if (signal == 0) continue;
    asked = 0;
    if (signal == SIGUSR1) {
      keep_blocks();
      churn_blocks();
    } else {
      fiber(block_worker).join();
    }
    say("done");
  }
  _exit(0);
}
