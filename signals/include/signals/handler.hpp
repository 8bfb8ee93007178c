// The profiler's signal: sending it, receiving it, and passing on those that are not ours.
//
// The handler runs on the workers and on the listener. It is never removed, so that a late signal
// finds it. All but install() and restore_if_reset() are async-signal-safe.
#pragma once

#include <sys/types.h>

#include <csetjmp>
#include <csignal>

#include "scheduler_hooks/registry/stack_lease.hpp"
#include "scheduler_hooks/registry/wait_gate.hpp"

namespace fiberscope::handler {

// Throws UserError.
void install(int signal);
// Whether the handler is ours. It comes back after the program has merely reset the signal to its
// default, as daemons do with them all, but never displaces a handler of the program's.
bool restore_if_reset();
// Whether the action is a handler, and not ours.
bool is_programs(const struct sigaction& action) noexcept;
// The signal in use; zero before the first install().
int signal_number() noexcept;

bool send(pid_t tid) noexcept;
// Has a worker signal itself as it leaves a wait.
const WaitGate::ExitObserver& self_signaller() noexcept;
bool is_ours(const siginfo_t& info) noexcept;
// Runs our handler from another one that has taken its place.
void receive(int signal, siginfo_t* info, void* context);

// The calling thread is the listener from now on, or no thread is.
void begin_listening() noexcept;
void end_listening() noexcept;

// Makes the listener give up the walk it is in. On return it will not read that stack again, even
// if it is descheduled in mid-walk: it must run this signal's handler first.
void revoke_walk() noexcept;
// The same, for a walk of a parked task.
const StackLease::Holder& lease_holder() noexcept;

// The listener takes the signal only inside one of these. One of the program's that it catches
// meanwhile is sent again.
class RevocableScope {
 public:
  // If the handler is not ours it does nothing, or the program's would run on the listener.
  explicit RevocableScope(bool handler_is_ours) noexcept;
  RevocableScope(const RevocableScope&) = delete;
  RevocableScope& operator=(const RevocableScope&) = delete;
  ~RevocableScope();

 private:
  bool is_open_;
};

void set_revocation_target(sigjmp_buf* target) noexcept;

// For the listener: runs `walk`, which must be safe to abandon at any instruction. False if it was
// revoked.
template <typename Walk>
[[gnu::noinline]] bool revocably(Walk&& walk) noexcept {
  sigjmp_buf target;
  if (sigsetjmp(target, 0) != 0) return false;  // NOLINT(cert-err52-cpp): out of a signal handler.
  set_revocation_target(&target);
  walk();
  set_revocation_target(nullptr);
  return true;
}

}  // namespace fiberscope::handler
