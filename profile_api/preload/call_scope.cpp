#include "call_scope.hpp"

namespace fiberscope {

[[gnu::noinline]] CallScope::CallScope() noexcept : worker_(this_worker) {
  if (worker_ == nullptr) return;
  ticket_ = worker_->call.enter(caller_context(), worker_->signal_in_flight);
  blocked_signal_ = worker_->call.blocked_signal();
}

// The next library may have switched fibers inside the call, which closed the gate, and this fiber
// may have come back on another thread.
[[gnu::noinline]] CallScope::~CallScope() {
  if (worker_ == nullptr || worker_ != this_worker) return;
  if (worker_->call.ticket() == ticket_) {
    worker_->call.leave();
  } else if (blocked_signal_ != 0) {
    // A call from a signal handler closed the gate, and the handler's return put the mask back.
    change_signal_mask(SIG_UNBLOCK, blocked_signal_);
  }
}

const sigset_t* CallScope::guard_mask(const sigset_t* mask, sigset_t&& room) const noexcept {
  const int signal = worker_ != nullptr ? worker_->signal_in_flight.load() : 0;
  if (mask == nullptr || signal == 0) return mask;
  room = *mask;
  sigaddset(&room, signal);
  return &room;
}

[[gnu::noinline]] void PollScope::end_turn() noexcept {
  if (Worker* worker = this_worker) worker->polls.set(worker->polls.get() + 1);
}

}  // namespace fiberscope
