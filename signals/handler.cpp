#include "signals/handler.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/registry/stack_lease.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/listener_thread.hpp"
#include "signals/suspend_slot.hpp"

namespace fiberscope::handler {
namespace {

// Its address is the value that each of our signals carries, which tells them from the program's.
std::atomic<int> active_signal;
std::atomic<pid_t> listener_tid;
std::atomic<bool> took_foreign_signal;
std::array<struct sigaction, NSIG> earlier_actions;

[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<sigjmp_buf*>
    revocation_target;

bool is_handler(const struct sigaction& action) noexcept {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[static_cast<std::size_t>(signal)];
  if (!is_handler(earlier)) return;
  // Ours blocks every signal; the earlier handler gets the mask that it asked for.
  sigset_t mask;
  sigorset(&mask, &static_cast<ucontext_t*>(context)->uc_sigmask, &earlier.sa_mask);
  if ((earlier.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(signal, info, context);
  earlier.sa_handler(signal);
}

[[gnu::noinline]] void abandon_walk(sigjmp_buf& target, const ucontext_t& context) noexcept {
  revocation_target.store(nullptr, std::memory_order_relaxed);
  // A signal that comes between these two lines finds no target, and returns.
  pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
  siglongjmp(target, 1);  // NOLINT(cert-err52-cpp)
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool ours = is_ours(*info);
  // Two of one signal merge into one, so the program's may stand for ours as well.
  if (Worker* worker = this_worker) {
    const ErrnoGuard errno_guard;
    // Cleared before the request is read: the listener posts a request and then looks at this.
    if (ours) worker->signal_in_flight.store(0);
    for (const auto& place : worker->suspend_slots) {
      if (SuspendSlot* slot = place.load()) slot->answer(*worker, context);
    }
  }
  if (ours) {
    blanket_mask::close_if_named(signal, context);
  } else if (is_listener_thread()) {
    took_foreign_signal.store(true, std::memory_order_relaxed);
  } else if (!blanket_mask::hand_back(*info, context)) {
    pass_on(signal, info, raw_context);
  }
  if (sigjmp_buf* target = revocation_target.load(std::memory_order_relaxed)) {
    abandon_walk(*target, context);
  }
}

bool is_installed(const struct sigaction& action) noexcept {
  return (action.sa_flags & SA_SIGINFO) != 0 && action.sa_sigaction == on_signal;
}

long membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0); }

class SelfSignaller final : public WaitGate::ExitObserver {
  void on_exit() const noexcept override {
    // In a forked child, the request that asked for this is the parent's.
    if (listener_tid.load() != 0) send(gettid());
  }
};
constexpr SelfSignaller kSelfSignaller;

class ListenerAsHolder final : public StackLease::Holder {
  void revoke_walk() const noexcept override { handler::revoke_walk(); }
};
constexpr ListenerAsHolder kListenerAsHolder;

}  // namespace

void install(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (!is_installed(action)) {
    earlier_actions.at(static_cast<std::size_t>(signal)) = action;
    if (is_handler(action)) blanket_mask::note_named(signal);
    action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    // Not sigfillset, which leaves out the C library's own signals. The one behind setuid would
    // start again at the top of the alternate stack while a walk is on its own stack.
    std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    if (sigaction(signal, &action, nullptr) != 0) {
      throw UserError("cannot handle signal " + std::to_string(signal) + ": " +
                      std::generic_category().message(errno));
    }
  }
  active_signal.store(signal);
  membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

bool restore_if_reset() {
  struct sigaction action {};
  sigaction(signal_number(), nullptr, &action);
  if (is_handler(action)) return is_installed(action);
  install(signal_number());
  return true;
}

bool is_programs(const struct sigaction& action) noexcept {
  return is_handler(action) && action.sa_sigaction != on_signal;
}

int signal_number() noexcept { return active_signal.load(std::memory_order_relaxed); }

bool send(pid_t tid) noexcept {
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_value.sival_ptr = &active_signal;
  return syscall(SYS_rt_tgsigqueueinfo, info.si_pid, tid, signal_number(), &info) == 0;
}

const WaitGate::ExitObserver& self_signaller() noexcept { return kSelfSignaller; }

const StackLease::Holder& lease_holder() noexcept { return kListenerAsHolder; }

bool is_ours(const siginfo_t& info) noexcept {
  return info.si_code == SI_QUEUE && info.si_value.sival_ptr == &active_signal;
}

void receive(int signal, siginfo_t* info, void* context) { on_signal(signal, info, context); }

void begin_listening() noexcept { listener_tid.store(gettid()); }

RevocableScope::RevocableScope(bool handler_is_ours) noexcept : is_open_(handler_is_ours) {
  if (is_open_) change_signal_mask(SIG_UNBLOCK, signal_number());
}

RevocableScope::~RevocableScope() {
  if (!is_open_) return;
  change_signal_mask(SIG_BLOCK, signal_number());
  if (took_foreign_signal.exchange(false)) kill(getpid(), signal_number());
}

void end_listening() noexcept { listener_tid.store(0); }

void revoke_walk() noexcept {
  const pid_t tid = listener_tid.load();
  // The barrier returns only after a listener on another core has entered the kernel, where it
  // finds the signal.
  if (tid != 0 && send(tid)) membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void set_revocation_target(sigjmp_buf* target) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  revocation_target.store(target, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace fiberscope::handler
