// Scenarios with lawful but unusual uses of contexts, credentials, signals and threads.
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include <boost/context/detail/fcontext.hpp>
#include <csignal>
#include <cstring>
#include <thread>

#include "scenario.hpp"

using namespace workload;

// Calls a function on another stack, with no word to anyone.
#ifdef __x86_64__
asm(R"(
  .pushsection .text
call_on_secret_stack:
  push %rbx
  mov %rsp, %rbx
  mov %rsi, %rsp
  call *%rdi
  mov %rbx, %rsp
  pop %rbx
  ret
  .popsection
)");
#else
asm(R"(
  .pushsection .text
call_on_secret_stack:
  stp x19, x30, [sp, -16]!
  mov x19, sp
  mov sp, x1
  blr x0
  mov sp, x19
  ldp x19, x30, [sp], 16
  ret
  .popsection
)");
#endif
extern "C" [[gnu::visibility("hidden")]] void call_on_secret_stack(void (*function)(), void* top);

namespace {

using Stack = std::array<std::byte, std::size_t{64} << 10>;

void make_on(Stack& stack, ucontext_t& context, ucontext_t* link, void (*entry)()) {
  getcontext(&context);
  context.uc_stack = {stack.data(), 0, stack.size()};
  context.uc_link = link;
  makecontext(&context, entry, 0);
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

}  // namespace

SCENARIO(resumes_a_context_twice) {
  static Stack stack;
  static ucontext_t caller;
  static ucontext_t callee;
  static volatile int returns = 0;
  const auto nothing = [] {};
  make_on(stack, callee, &caller, nothing);
  swapcontext(&caller, &callee);
  returns = returns + 1;
  if (returns < 3) {
    make_on(stack, callee, &caller, nothing);
    setcontext(&callee);
    REQUIRE(false);
  }
  burn_cpu(100ms);
}

SCENARIO(shares_a_stack) {
  static Stack stack;
  static std::array<Stack, 2> saved;
  static std::array<ucontext_t, 2> contexts;
  static ucontext_t scheduler;
  static std::size_t next = 0;
  const auto entry = [] {
    const std::size_t self = next;
    (self == 0 ? in_alpha : in_beta)([self] {
      for (;; swapcontext(&contexts[self], &scheduler)) burn_cpu(10ms);
    });
  };
  for (std::size_t turn = 0; turn < 20; next = ++turn % 2) {
    if (turn < 2) {
      make_on(stack, contexts[next], nullptr, entry);
    } else {
      stack = saved[next];
    }
    swapcontext(&scheduler, &contexts[next]);
    saved[next] = stack;
  }
}

SCENARIO(overstates_a_stack) {
  namespace fcontext = boost::context::detail;
  static std::array<Stack, 2> stacks;
  const auto echo = [](fcontext::transfer_t from) {
    fcontext::jump_fcontext(from.fctx, from.data);
  };
  void* low = fcontext::make_fcontext(stacks[0].end(), sizeof(Stack), echo);
  void* high = fcontext::make_fcontext(stacks[1].end(), sizeof stacks, echo);
  REQUIRE(fcontext::jump_fcontext(high, &high).data == &high);
  REQUIRE(fcontext::jump_fcontext(low, &low).data == &low);
  burn_cpu(100ms);
}

// With no limit on the stack, the heap grows into what the C library calls the main thread's.
SCENARIO(secret_stack_on_the_heap) {
  std::vector<std::unique_ptr<Stack>> stacks(100);
  for (auto& stack : stacks) stack = std::make_unique<Stack>();
  call_on_secret_stack([] { in_beta([] { burn_cpu(100ms); }); }, stacks.back()->end() - 64);
  burn_cpu(100ms);
}

SCENARIO(changes_user_often) {
  std::atomic<bool> done = false;
  const std::jthread changer([&] {
    while (!done) REQUIRE(seteuid(geteuid()) == 0);
  });
  descend(200, [] { burn_cpu(300ms); });
  done = true;
}

// As setpriv does it. Without root it only works.
SCENARIO(drops_privileges) {
  constexpr unsigned kNobody = 65534;
  prctl(PR_SET_KEEPCAPS, 1);
  if (setresuid(kNobody, kNobody, kNobody) == 0) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    syscall(SYS_capget, &header, sets.data());
    sets[0].effective = sets[0].permitted;
    syscall(SYS_capset, &header, sets.data());
    REQUIRE(setresgid(kNobody, kNobody, kNobody) == 0);
  }
  burn_cpu(100ms);
  _exit(0);
}

SCENARIO(unblocks_only_to_wait) {
  burn_cpu(100ms);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  for (int i = 0; i < 20; ++i) {
    burn_cpu(2ms);
    const timespec time{0, 100'000};
    REQUIRE(ppoll(nullptr, 0, &time, &before) == 0);
  }
}

SCENARIO(writes_from_a_handler) {
  static const int sink = open("/dev/null", O_WRONLY);
  std::signal(SIGALRM, [](int) { std::ignore = write(sink, "", 1); });
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  repeat_for_cpu(300ms, [] {
    spin_for(20us);
    pause();
    sigset_t mask;
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    REQUIRE(sigismember(&mask, SIGURG) == 0);
  });
}

SCENARIO(waits_for_its_own_sigurg) {
  burn_cpu(100ms);
  const sigset_t urgent = only(SIGURG);
  sigprocmask(SIG_BLOCK, &urgent, nullptr);
  for (int i = 0; i < 20; ++i) {
    kill(getpid(), SIGURG);
    spin_for(1ms);
    const timespec long_enough{20, 0};
    REQUIRE(TEMP_FAILURE_RETRY(sigtimedwait(&urgent, nullptr, &long_enough)) == SIGURG);
  }
}

SCENARIO(exits_with_a_cancellation_pending) {
  burn_cpu(100ms);
  pthread_cancel(pthread_self());
  _exit(0);
}

SCENARIO(c11_thread) {
  thrd_t thread{};
  int result = 0;
  const auto body = [](void*) { return burn_cpu(100ms), 7; };
  REQUIRE(thrd_create(&thread, body, nullptr) == thrd_success);
  REQUIRE(thrd_join(thread, &result) == thrd_success && result == 7);
}

SCENARIO(last_thread_vanishes) {
  burn_cpu(100ms);
  syscall(SYS_exit, 0);
}

SCENARIO(thread_beside_a_worker) {
  Strand::make(Runtime::kBoost, true, [](Strand&) { burn_cpu(60ms); })->resume();
  on_threads(1, [](unsigned) { in_beta([] { burn_cpu(60ms); }); });
}
