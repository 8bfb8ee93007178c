#include "signals/handler.hpp"

#include <cstring>
#include <system_error>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/side_stack.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/mailbox.hpp"
#include "signals/worker/user_mode_trigger.hpp"

// The C library's sigaction, under a name that nothing interposes. ThreadSanitizer would hold the
// signal back until the program's next library call.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

namespace fiberscope::handler {
namespace {

std::atomic<int> active_signal;
std::array<struct sigaction, NSIG> earlier_actions;
std::array<std::atomic<bool>, NSIG> handled_by_program;
std::array<char, kMaxConcurrentRecordings> timer_tags;  // Only their addresses matter.

// Where this code is itself instrumented, the signal has to be held back, since the sanitizer's
// runtime cannot be entered twice.
#ifdef __SANITIZE_THREAD__
constexpr auto& set_action = sigaction;
#else
constexpr auto& set_action = __sigaction;
#endif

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

// kMaxConcurrentRecordings or more, if it is not from a timer of ours.
std::size_t timer_of(const siginfo_t& info) noexcept {
  if (info.si_code != SI_TIMER) return kMaxConcurrentRecordings;
  return reinterpret_cast<std::uintptr_t>(info.si_value.sival_ptr) -
         reinterpret_cast<std::uintptr_t>(timer_tags.data());
}

void answer(const Worker& worker, const siginfo_t& info, const ucontext_t& context) noexcept {
  const ErrnoGuard errno_guard;
  const OffTaskStack off_task_stack;
  for (std::size_t slot = 0; slot < kMaxConcurrentRecordings; ++slot) {
    Mailbox* mailbox = worker.mailboxes[slot].load();
    if (mailbox == nullptr) continue;
    if (timer_of(info) == slot) mailbox->on_timer(worker, context);
    if (info.si_code != SI_TIMER) mailbox->on_trigger(info.si_fd, worker, context);
  }
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (is_ours(*info)) {
    if (const Worker* worker = this_worker) answer(*worker, *info, context);
    blanket_mask::close_if_named(signal, context);
  } else if (!blanket_mask::hand_back(*info, context)) {
    pass_on(signal, info, raw_context);
  }
}

void make_ours(struct sigaction& action) noexcept {
  action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // Not sigfillset, which leaves out the C library's own signals. The one behind setuid would
  // start again at the top of the alternate stack while a walk is on its own stack.
  std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
}

bool is_installed(const struct sigaction& action) noexcept {
  return (action.sa_flags & SA_SIGINFO) != 0 && action.sa_sigaction == on_signal;
}

}  // namespace

void install(int signal) {
  struct sigaction action {};
  set_action(signal, nullptr, &action);
  if (!is_installed(action)) {
    if (action.sa_sigaction != on_signal)
      earlier_actions.at(static_cast<std::size_t>(signal)) = action;
    if (is_programs(action)) note_handled_by_program(signal);
    make_ours(action);
    if (set_action(signal, &action, nullptr) != 0) {
      throw UserError("cannot handle signal " + std::to_string(signal) + ": " +
                      std::generic_category().message(errno));
    }
  }
  active_signal.store(signal);
}

bool restore_if_reset() {
  struct sigaction action {};
  set_action(signal_number(), nullptr, &action);
  if (is_programs(action)) return false;
  if (!is_installed(action)) install(signal_number());
  return true;
}

void complete_if_ours(struct sigaction& action) noexcept {
  if (action.sa_sigaction == on_signal && !is_installed(action)) make_ours(action);
}

bool is_programs(const struct sigaction& action) noexcept {
  return is_handler(action) && action.sa_sigaction != on_signal;
}

int signal_number() noexcept { return active_signal.load(std::memory_order_relaxed); }

void note_handled_by_program(int signal) noexcept {
  handled_by_program[static_cast<std::size_t>(signal)].store(true);
  blanket_mask::note_named(signal);
}

bool is_handled_by_program(int signal) noexcept {
  return handled_by_program[static_cast<std::size_t>(signal)].load();
}

void* timer_tag(std::size_t recording_slot) noexcept { return &timer_tags[recording_slot]; }

// A perf event that has sent its last signal hangs up.
bool is_ours(const siginfo_t& info) noexcept {
  return timer_of(info) < kMaxConcurrentRecordings ||
         (info.si_code == POLL_HUP && UserModeTrigger::may_have_used(info.si_fd));
}

}  // namespace fiberscope::handler
