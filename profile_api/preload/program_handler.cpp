// Notices that the program handles the profiler's signal itself.
//
// By then, the profiler's timers may be armed, and other threads may keep the signal open behind a
// mask that claims to block it; see signals/blanket_mask.hpp. The handler must run in neither case,
// so a guard is put in front of it, which the program does not see. Async-signal-safe.
#include <atomic>
#include <csignal>

#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/handler.hpp"

using namespace fiberscope;

FIBERSCOPE_NEXT(sigaction, int(int, const struct sigaction*, struct sigaction*));

namespace {

using InfoHandler = void (*)(int, siginfo_t*, void*);

// The guard always needs the first of these flags. It acts on the second itself, because a signal
// that it turns away must not use up the handler's one call.
constexpr int kChangedFlags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);

// What the program asked for, as far as the kernel was told otherwise.
struct Guarded {
  InfoHandler handler;  // Or one with a single parameter: the kernel too passes three to both.
  int flags;

  void show_in(struct sigaction& action) const noexcept {
    action.sa_sigaction = handler;
    action.sa_flags = (action.sa_flags & ~kChangedFlags) | flags;
  }
};
std::atomic<InfoHandler> guarded_handler;
std::atomic<int> guarded_flags;

Guarded guarded() noexcept { return {guarded_handler.load(), guarded_flags.load()}; }

[[gnu::noinline]] void reset_to_default(int signal, const Guarded& program) noexcept {
  struct sigaction action {};
  next_sigaction.get()(signal, nullptr, &action);
  program.show_in(action);
  action.sa_handler = SIG_DFL;
  next_sigaction.get()(signal, &action, nullptr);
}

__attribute__((no_sanitize("undefined"))) void guard(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (handler::is_ours(*info)) return blanket_mask::close_if_named(signal, interrupted);
  if (blanket_mask::hand_back(*info, interrupted)) return;
  const Guarded program = guarded();
  if ((program.flags & ~SA_SIGINFO) != 0) reset_to_default(signal, program);
  program.handler(signal, info, context);
}

// Both, because a library's constructor can get here before the profiler has chosen.
bool may_be_ours(int signal) noexcept { return signal == SIGURG || signal == SIGWINCH; }

// Notes what `action` says of the program. Returns whether it put the guard in.
bool guard_if_needed(int signal, struct sigaction& action) noexcept {
  if (!handler::is_programs(action) || action.sa_sigaction == guard) return false;
  handler::note_handled_by_program(signal);
  if (signal != handler::signal_number() && !blanket_mask::was_ever_kept_open(signal)) return false;
  guarded_handler.store(action.sa_sigaction);
  guarded_flags.store(action.sa_flags & kChangedFlags);
  Guarded{guard, SA_SIGINFO}.show_in(action);
  return true;
}

[[gnu::noinline]] int change_action(int signal, const struct sigaction* asked,
                                    struct sigaction* before) noexcept {
  const Guarded earlier = guarded();
  struct sigaction action {};
  if (asked != nullptr) {
    action = *asked;
    guard_if_needed(signal, action);
  }
  const int result = next_sigaction.get()(signal, asked != nullptr ? &action : nullptr, before);
  if (result == 0 && before != nullptr && before->sa_sigaction == guard) earlier.show_in(*before);
  return result;
}

// Only the C library knows which flags these calls set, so the guard goes in afterwards.
sighandler_t after_simple_change(int signal, sighandler_t earlier) noexcept {
  if (earlier == SIG_ERR || !may_be_ours(signal)) return earlier;
  struct sigaction before {};
  before.sa_handler = earlier;
  if (before.sa_sigaction == guard) guarded().show_in(before);
  struct sigaction action {};
  next_sigaction.get()(signal, nullptr, &action);
  if (guard_if_needed(signal, action)) next_sigaction.get()(signal, &action, nullptr);
  return before.sa_handler;
}

}  // namespace

// The wrapper has a name of its own in C++, because the headers rename or deprecate some of these.
#define SIMPLE_CHANGE(name)                                                             \
  FIBERSCOPE_NEXT(name, sighandler_t(int, sighandler_t));                               \
  extern "C" FIBERSCOPE_API sighandler_t wrap_##name(int, sighandler_t) __asm__(#name); \
  sighandler_t wrap_##name(int number, sighandler_t handler) {                          \
    return after_simple_change(number, next_##name.get()(number, handler));             \
  }

// clang-format off
SIMPLE_CHANGE(signal)
SIMPLE_CHANGE(bsd_signal)
SIMPLE_CHANGE(sysv_signal)
SIMPLE_CHANGE(__sysv_signal)  // What `signal` compiles to in strict ISO C.
// clang-format on

extern "C" {

FIBERSCOPE_API int sigaction(int sig, const struct sigaction* act,
                             struct sigaction* oact) noexcept {
  return may_be_ours(sig) ? change_action(sig, act, oact) : next_sigaction.get()(sig, act, oact);
}
}
