// Scenarios with threads that block all signals. Each holds when it runs alone too, so the kernel
// vouches for what they require.
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "scenario.hpp"

using namespace workload;

namespace {

sigset_t all_but(std::initializer_list<int> spared) {
  sigset_t set;
  sigfillset(&set);
  for (const int signal : spared) sigdelset(&set, signal);
  return set;
}

sigset_t just(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

void change_mask(int how, const sigset_t& set) {
  REQUIRE(pthread_sigmask(how, &set, nullptr) == 0);
}

void require_mask(const sigset_t& expected) {
  sigset_t mask;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this is the call under test.
  REQUIRE(sigprocmask(SIG_BLOCK, nullptr, &mask) == 0);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (signal == SIGKILL || signal == SIGSTOP) continue;
    REQUIRE(sigismember(&mask, signal) == sigismember(&expected, signal));
  }
}

void work_under(const sigset_t& expected, void (*place)(const Body&)) {
  require_mask(expected);
  place([] { burn_cpu(60ms); });
  require_mask(expected);
}

// `label` begins a line of the thread's status that lists signals, such as "SigBlk:".
bool kernel_lists_sigurg(const std::string& label) {
  std::ifstream status("/proc/thread-self/status");
  std::string word;
  while (status >> word && word != label) continue;
  REQUIRE(status >> word);
  return (std::stoull(word, nullptr, 16) >> (SIGURG - 1) & 1) != 0;
}

// Two threads that inherit the caller's mask: one computes, and one sleeps in a single call.
class Bystanders {
 public:
  Bystanders() {
    REQUIRE(pipe(ends_.data()) == 0);
    busy_ = std::thread([this] { spin_until_set(stop_); });
    asleep_ = std::thread([this] {
      pollfd end{ends_[0], POLLIN, 0};
      REQUIRE(poll(&end, 1, -1) == 1);
    });
    in_alpha([] { burn_cpu(60ms); });
  }
  ~Bystanders() {
    stop_ = true;
    close(ends_[1]);
    busy_.join();
    asleep_.join();
  }
  pthread_t busy() { return busy_.native_handle(); }

 private:
  std::array<int, 2> ends_{};
  std::atomic<bool> stop_ = false;
  std::thread busy_;
  std::thread asleep_;
};

}  // namespace

// Like QEMU: in_alpha sets the mask itself, in_beta inherits it, and in_gamma is given it.
SCENARIO(blocks_everything) {
  static const sigset_t blanket = all_but({SIGSEGV, SIGFPE, SIGILL});
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &blanket);
  pthread_t given{};
  const auto body = [](void* result) { return work_under(blanket, in_gamma), result; };
  REQUIRE(pthread_create(&given, &attributes, body, nullptr) == 0);
  pthread_join(given, nullptr);
  pthread_attr_destroy(&attributes);

  change_mask(SIG_BLOCK, blanket);
  on_threads(1, [](unsigned) { work_under(blanket, in_beta); });
  work_under(blanket, in_alpha);
}

SCENARIO(reads_its_mask_back) {
  const sigset_t all = all_but({});
  change_mask(SIG_SETMASK, all);
  work_under(all_but({}), in_alpha);
  REQUIRE(pthread_sigmask(-1, &all, nullptr) == EINVAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this is the call under test.
  REQUIRE(sigprocmask(-1, &all, nullptr) == -1 && errno == EINVAL);

  static sigjmp_buf jump;
  if (sigsetjmp(jump, 1) == 0) {
    change_mask(SIG_SETMASK, just({}));
    require_mask(just({}));
    siglongjmp(jump, 1);
  }
  require_mask(all_but({}));

  change_mask(SIG_UNBLOCK, just({SIGINT}));
  require_mask(all_but({SIGINT}));
  change_mask(SIG_UNBLOCK, all_but({SIGURG, SIGTERM}));
  require_mask(just({SIGURG, SIGTERM}));

  change_mask(SIG_SETMASK, all_but({}));
  change_mask(SIG_UNBLOCK, just({SIGURG}));
  require_mask(all_but({SIGURG}));
  on_threads(1, [](unsigned) { require_mask(all_but({SIGURG})); });

  change_mask(SIG_SETMASK, all_but({}));
  change_mask(SIG_SETMASK, just({}));
  change_mask(SIG_BLOCK, all_but({SIGURG}));
  require_mask(all_but({SIGURG}));
}

// What the next scenario starts. It has no profiler in it.
SCENARIO(was_started_with_sigurg_blocked) {
  REQUIRE(kernel_lists_sigurg("SigBlk:") && !kernel_lists_sigurg("SigPnd:"));
}

SCENARIO(starts_programs_with_everything_blocked) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const char* path = self.c_str();
  const char* scenario = "was_started_with_sigurg_blocked";
  const std::array<const char*, 3> words{path, scenario, nullptr};
  const auto* const arguments = const_cast<char* const*>(words.data());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the program has one thread.
  unsetenv("LD_PRELOAD");
  change_mask(SIG_BLOCK, all_but({}));

  const auto require_success = [](pid_t child) {
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  };
  const std::initializer_list<Body> execs = {
      [&] { execv(path, arguments); },
      [&] { execve(path, arguments, environ); },
      [&] { execvp(path, arguments); },
      [&] { execvpe(path, arguments, environ); },
      [&] { execl(path, path, scenario, nullptr); },
      [&] { execlp(path, path, scenario, nullptr); },
      [&] { execle(path, path, scenario, nullptr, environ); },
      [&] { fexecve(open(path, O_RDONLY), arguments, environ); }};
  for (const Body& exec : execs) {
    const pid_t child = fork();
    if (child == 0) {
      burn_cpu(5ms);
      exec();
      _exit(1);
    }
    require_success(child);
  }
  for (const auto spawn : {posix_spawn, posix_spawnp}) {
    pid_t child = 0;
    REQUIRE(spawn(&child, path, nullptr, nullptr, arguments, environ) == 0);
    require_success(child);
  }
  REQUIRE(execl("/nowhere", "nothing", nullptr) == -1 && errno == ENOENT);
  work_under(all_but({}), in_alpha);
}

// The C library does so itself, as in pthread_create, and no wrapper sees it.
SCENARIO(blocks_sigurg_by_the_system_call) {
  change_mask(SIG_BLOCK, all_but({}));
  const sigset_t urgent = just({SIGURG});
  for (int round = 0; round < 600; ++round) {
    sigset_t before;
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &urgent, &before, NSIG / 8) == 0);
    burn_cpu(round % 20 * 50us);
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, NSIG / 8) == 0);
    burn_cpu(200us);
  }
  work_under(all_but({}), in_alpha);
}

SCENARIO(execs_with_everything_blocked) {
  if (argument == "again") return work_under(all_but({}), in_alpha);
  change_mask(SIG_BLOCK, all_but({}));
  execl("/proc/self/exe", "again", "execs_with_everything_blocked", "again", nullptr);
  REQUIRE(false);
}

// The argument says how it takes the signal: "any", "sigwait" or "signalfd".
SCENARIO(collects_sigurg_behind_a_blanket) {
  change_mask(SIG_BLOCK, all_but({}));
  const Bystanders bystanders;
  const sigset_t wanted = argument == "any" ? all_but({}) : just({SIGURG});
  pollfd file{argument == "signalfd" ? signalfd(-1, &wanted, SFD_NONBLOCK) : -1, POLLIN, 0};
  for (int round = 0; round < 5; ++round) {
    signalfd_siginfo taken{};
    repeat_for_cpu(10ms, [&] {
      spin_for(20us);
      REQUIRE(read(file.fd, &taken, sizeof taken) < 0);
    });
    kill(getpid(), SIGURG);
    spin_for(2ms);
    if (file.fd >= 0) {
      do {
        REQUIRE(poll(&file, 1, 20'000) == 1);
      } while (read(file.fd, &taken, sizeof taken) < 0);
      REQUIRE(taken.ssi_signo == SIGURG && taken.ssi_code == SI_USER);
    } else {
      const timespec long_enough{20, 0};
      REQUIRE(TEMP_FAILURE_RETRY(sigtimedwait(&wanted, nullptr, &long_enough)) == SIGURG);
    }
  }
}

// Here the profiler's signal is pending by the time that the descriptor is made.
SCENARIO(opens_a_signalfd_late) {
  in_alpha([] { burn_cpu(60ms); });
  const sigset_t wanted = just({SIGURG});
  change_mask(SIG_BLOCK, wanted);
  burn_cpu(20ms);
  const int file = signalfd(-1, &wanted, SFD_NONBLOCK);
  signalfd_siginfo taken{};
  REQUIRE(read(file, &taken, sizeof taken) < 0 && errno == EAGAIN);
}

// The argument says how it installs the handler: "signal", or "sigaction" for one use only.
SCENARIO(handles_sigurg_behind_a_blanket) {
  static std::atomic<pid_t> handled_on = 0;
  const sighandler_t handler = [](int) { handled_on = gettid(); };
  change_mask(SIG_BLOCK, all_but({}));
  Bystanders bystanders;
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER);
  if (argument == "signal") {
    std::signal(SIGURG, handler);
    REQUIRE(std::signal(SIGURG, handler) == handler);
  } else {
    sigaction(SIGURG, &action, nullptr);
  }
  sigaction(SIGURG, nullptr, &action);
  REQUIRE(action.sa_handler == handler && (action.sa_flags & SA_SIGINFO) == 0);

  // It stays pending on that thread, and must not move to this one.
  pthread_kill(bystanders.busy(), SIGURG);
  usleep(50'000);
  change_mask(SIG_UNBLOCK, just({SIGURG}));
  change_mask(SIG_BLOCK, just({SIGURG}));
  kill(getpid(), SIGURG);
  usleep(50'000);
  REQUIRE(handled_on == 0);
  change_mask(SIG_UNBLOCK, just({SIGURG}));
  while (handled_on == 0) usleep(1000);
  REQUIRE(handled_on == gettid());
}

SCENARIO(handles_sigurg_once_behind_a_blanket) {
  static std::atomic<int> calls = 0;
  change_mask(SIG_BLOCK, all_but({}));
  in_alpha([] { burn_cpu(60ms); });
  struct sigaction action {};
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    calls += info->si_code == SI_TKILL ? 1 : 0;
  };
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGURG, &action, nullptr);
  sigaction(SIGURG, nullptr, &action);
  REQUIRE((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0);
  change_mask(SIG_UNBLOCK, just({SIGURG}));
  // One of the profiler's may still be on its way, and would merge with the program's.
  usleep(50'000);
  raise(SIGURG);
  raise(SIGURG);
  REQUIRE(calls == 1);
}

SCENARIO(blocks_sigurg_and_then_everything) {
  in_alpha([] { burn_cpu(60ms); });
  change_mask(SIG_BLOCK, just({SIGURG}));
  change_mask(SIG_SETMASK, all_but({}));
  REQUIRE(kernel_lists_sigurg("SigBlk:"));
  on_threads(1, [](unsigned) { REQUIRE(kernel_lists_sigurg("SigBlk:")); });
}
