// Scenarios with the lives of threads, sessions and processes.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fiberscope/session.hpp>
#include <filesystem>
#include <thread>

#include "scenario.hpp"
#include "support/sanitized.hpp"
#include "workloads/fiber.hpp"

using namespace workload;
using fiberscope::test::sanitized;

namespace {

void work_in_a_fiber(bool alpha, std::chrono::nanoseconds time) {
  Strand::make(Runtime::kBoost, alpha, [time](Strand&) { burn_cpu(time); })->resume();
}

long open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// A joined thread is still counted for a moment.
bool threads_come_down_to(long count) {
  for (int i = 0; i < 5000 && status_field("Threads") > count; ++i) usleep(1000);
  return status_field("Threads") == count;
}

// AddressSanitizer holds on to freed memory, and finds leaks by itself.
void require_no_growth(long before_kib, long allowed_kib) {
  REQUIRE(sanitized() || status_field("VmRSS") - before_kib < allowed_kib);
}

}  // namespace

void workload::fork_a_child(unsigned how) {
  // AddressSanitizer's allocator may be locked in the child, if another thread was using it.
  if (sanitized()) return;
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    spin_for(500us);
    if (how % 2 == 0) _exit(3);
    execl("/bin/sh", "sh", "-c", "exit 3", nullptr);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 3 << 8);
}

SCENARIO(forks) {
  constexpr std::size_t kLarge = std::size_t{128} << 20;
  mmap(nullptr, kLarge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  const WorkerThread busy("busy", spin_until_set);
  for (unsigned i = 0; i < 40; ++i) fork_a_child(i);
  const pid_t child = fork();
  work_in_a_fiber(child != 0, 100ms);
  // Not a return: the child has no thread to join.
  if (child == 0) std::exit(0);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  std::printf("%d\n", child);
}

SCENARIO(forks_alone) {
  const pid_t child = fork();
  work_in_a_fiber(child != 0, 10ms);
  int status = 0;
  REQUIRE(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

// The parent's session goes on, and the child can start its own.
SCENARIO(forks_in_a_session) {
  const WorkerThread busy("busy", spin_until_set);
  fiberscope_worker_start(nullptr);
  fiberscope::Session session({.all_tasks = true, .rate_hz = 10'000});
  for (unsigned i = 0; i < 20; ++i) fork_a_child(i);
  const pid_t child = fork();
  if (child == 0) {
    fiberscope::Session own;
    burn_cpu(50ms);
    _exit(own.stop().recorded() > 0 ? 0 : 1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  REQUIRE(session.stop().recorded() > 10);
}

SCENARIO(starts_and_stops) {
  const WorkerThread busy("busy", [](auto& stop) {
    while (!stop) std::this_thread::yield();
  });
  const WorkerThread sleeper("sleeper", [](auto& stop) { stop.wait(false); });
  std::atomic<std::uint64_t> recorded = 0;
  const auto cycle = [&](int sessions) {
    std::atomic<int> left = sessions;
    on_threads(3, [&](unsigned index) {
      while (left > 0) {
        try {
          // On a busy machine, a stop waits until each sampled worker has had a core.
          fiberscope::Session session({.threads = left % 20 == 0 ? "busy" : "sleeper",
                                       .all_tasks = index == 0,
                                       .rate_hz = 50'000});
          recorded += session.stop().recorded();
          --left;
        } catch (const fiberscope::Error& error) {
          REQUIRE(error.status() == FIBERSCOPE_BUSY);
          usleep(1000);
        }
      }
    });
  };
  cycle(100);
  const long memory = status_field("VmRSS");
  const long descriptors = open_descriptors();
  cycle(std::stoi(argument));
  REQUIRE(recorded > 30);
  REQUIRE(threads_come_down_to(3) && open_descriptors() == descriptors);
  require_no_growth(memory, 4096);
}

// The argument counts down.
SCENARIO(execs) {
  const int left = std::stoi(argument);
  if (left == 0) return work_in_a_fiber(true, 100ms);
  spin_for(1ms);
  execl("/proc/self/exe", "hazard-host", "execs", std::to_string(left - 1).c_str(), nullptr);
  REQUIRE(false);
}

SCENARIO(short_threads) {
  const auto some = [](int count) {
    for (int i = 0; i < count; i += 10) {
      on_threads(10, [](unsigned index) {
        if (index % 2 == 0) fiberscope_worker_start("short");
        if (index % 4 == 0) fiberscope_worker_stop();
      });
    }
  };
  some(1000);
  const long memory = status_field("VmRSS");
  some(std::stoi(argument));
  require_no_growth(memory, 8192);
}

// They run no destructor, so nothing tells the profiler.
SCENARIO(vanishing_threads) {
  const auto some = [](int count) {
    for (int i = 0; i < count; ++i) {
      pthread_t thread{};
      const auto body = [](void*) -> void* {
        spin_for(200us);
        syscall(SYS_exit, 0);
        return nullptr;
      };
      REQUIRE(pthread_create(&thread, nullptr, body, nullptr) == 0);
      pthread_join(thread, nullptr);
    }
  };
  some(200);
  const long mapped = status_field("VmSize");
  some(1500);
  REQUIRE(sanitized() || status_field("VmSize") - mapped < 500'000);
}

SCENARIO(ends_by) {
  if (argument == "full_disk") {
    const rlimit limit{6000, 6000};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  work_in_a_fiber(true, 150ms);
  if (argument == "exit" || argument == "full_disk") {
    work_in_a_fiber(true, argument == "exit" ? 300ms : 1500ms);
    std::exit(5);
  }
  if (argument == "_exit") _exit(5);
  if (argument == "pthread_exit") {
    std::thread([] { burn_cpu(50ms); }).detach();
    pthread_exit(nullptr);
  }
  // All but the last second is promised.
  usleep(1'000'000);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(argument == "kill" ? SIGKILL : SIGSEGV);
}

SCENARIO(closes_descriptors) {
  in_alpha([] { burn_cpu(100ms); });
  closefrom(3);
  for (int expected = 3; expected < 32; ++expected) {
    REQUIRE(open(argument.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600) == expected);
  }
  in_beta([] { burn_cpu(250ms); });
  for (int descriptor = 3; descriptor < 32; ++descriptor) REQUIRE(write(descriptor, "x", 1) == 1);
}

// The kernel allows this only in a process with one thread.
SCENARIO(enters_a_user_namespace) {
  in_alpha([] { burn_cpu(100ms); });
  std::printf("%s\n", unshare(CLONE_NEWUSER) == 0 ? "entered" : std::strerror(errno));
  in_beta([] { burn_cpu(100ms); });
}

SCENARIO(works_until_told) {
  work_in_a_fiber(true, 250ms);
  std::signal(SIGINT, [](int) { _exit(42); });
  spin_until_set(announce_ready());
}

SCENARIO(daemonises) {
  REQUIRE(daemon(1, 1) == 0);
  work_in_a_fiber(true, 150ms);
}
