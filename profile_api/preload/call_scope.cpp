#include "call_scope.hpp"

namespace fiberscope {

[[gnu::noinline]] CallScope::CallScope() noexcept : worker_(this_worker) {
  if (worker_ != nullptr)
    ticket_ = worker_->call.enter(caller_context(), worker_->signal_in_flight);
}

// The next library may have switched fibers inside the call, which closed the gate, and this fiber
// may have come back on another thread.
[[gnu::noinline]] CallScope::~CallScope() {
  if (worker_ != nullptr && worker_ == this_worker && worker_->call.ticket() == ticket_) {
    worker_->call.leave();
  }
}

const sigset_t* CallScope::guard_mask(const sigset_t* mask, sigset_t&& room) const noexcept {
  const int signal = worker_ != nullptr ? worker_->call.blocked_signal() : 0;
  if (mask == nullptr || signal == 0) return mask;
  room = *mask;
  sigaddset(&room, signal);
  return &room;
}

}  // namespace fiberscope
