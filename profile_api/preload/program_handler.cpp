// Notices that the program handles the profiler's signal itself.
//
// By then, the profiler's timers may be armed, and other threads may keep the signal open behind a
// mask that claims to block it; see signals/blanket_mask.hpp. The handler must run in neither case,
// so a guard is put in front of it, which the program does not see. Async-signal-safe.
#include <array>
#include <atomic>
#include <csignal>

#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/handler.hpp"

using namespace fiberscope;

FIBERSCOPE_NEXT(sigaction, int(int, const struct sigaction*, struct sigaction*));
FIBERSCOPE_NEXT(siginterrupt, int(int, int));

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

// Puts the guard in front of a handler of the program's, and notes that it has one.
void guard_if_needed(int signal, struct sigaction& action) noexcept {
  if (!handler::is_programs(action) || action.sa_sigaction == guard) return;
  handler::note_handled_by_program(signal);
  if (signal != handler::signal_number() && !blanket_mask::was_ever_kept_open(signal)) return;
  guarded_handler.store(action.sa_sigaction);
  guarded_flags.store(action.sa_flags & kChangedFlags);
  Guarded{guard, SA_SIGINFO}.show_in(action);
}

[[gnu::noinline]] int change_action(int signal, const struct sigaction* asked,
                                    struct sigaction* before) noexcept {
  const Guarded earlier = guarded();
  struct sigaction action {};
  if (asked != nullptr) {
    action = *asked;
    handler::complete_if_ours(action);
    guard_if_needed(signal, action);
  }
  const int result = next_sigaction.get()(signal, asked != nullptr ? &action : nullptr, before);
  if (result == 0 && before != nullptr && before->sa_sigaction == guard) earlier.show_in(*before);
  return result;
}

// The signals that siginterrupt() has marked. The C library's own list cannot be read.
std::array<std::atomic<bool>, NSIG> interrupts_calls;

int bsd_flags(int signal) noexcept {
  return interrupts_calls[static_cast<std::size_t>(signal)].load() ? 0 : SA_RESTART;
}

int sysv_flags(int /*signal*/) noexcept {
  return static_cast<int>(SA_RESETHAND | SA_NODEFER | SA_INTERRUPT);
}

// What signal() does. The C library's would leave the handler without its guard for a moment.
[[gnu::noinline]] sighandler_t change_handler(int signal, sighandler_t handler,
                                              int flags) noexcept {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  if ((flags & SA_NODEFER) == 0) sigaddset(&action.sa_mask, signal);
  return change_action(signal, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

}  // namespace

// The wrappers have names of their own in C++, because the headers rename or deprecate some of
// these.
#define SIMPLE_CHANGE(name, flags_of)                                                   \
  FIBERSCOPE_NEXT(name, sighandler_t(int, sighandler_t));                               \
  extern "C" FIBERSCOPE_API sighandler_t wrap_##name(int, sighandler_t) __asm__(#name); \
  sighandler_t wrap_##name(int number, sighandler_t handler) {                          \
    return may_be_ours(number) && handler != SIG_ERR                                    \
               ? change_handler(number, handler, flags_of(number))                      \
               : next_##name.get()(number, handler);                                    \
  }

// clang-format off
SIMPLE_CHANGE(signal, bsd_flags)
SIMPLE_CHANGE(bsd_signal, bsd_flags)
SIMPLE_CHANGE(ssignal, bsd_flags)
SIMPLE_CHANGE(sysv_signal, sysv_flags)
SIMPLE_CHANGE(__sysv_signal, sysv_flags)  // What `signal` compiles to in strict ISO C.
// clang-format on

extern "C" {

FIBERSCOPE_API int wrap_siginterrupt(int signal, int interrupts) __asm__("siginterrupt");
int wrap_siginterrupt(int signal, int interrupts) {
  if (may_be_ours(signal)) interrupts_calls[static_cast<std::size_t>(signal)] = interrupts != 0;
  return next_siginterrupt.get()(signal, interrupts);
}

FIBERSCOPE_API int sigaction(int sig, const struct sigaction* act,
                             struct sigaction* oact) noexcept {
  return may_be_ours(sig) ? change_action(sig, act, oact) : next_sigaction.get()(sig, act, oact);
}
}
