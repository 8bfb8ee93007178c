#include "call_scope.hpp"

#include "signals/blanket_mask.hpp"

namespace fiberscope {

[[gnu::noinline]] CallScope::CallScope() noexcept : worker_(this_worker) {
  if (worker_ == nullptr) return;
  entry_ = worker_->call.enter(caller_registers(), worker_->signal_in_flight);
  if (entry_.blocked_signal != 0) return;
  entry_.blocked_signal = blanket_mask::close_for_wait();
  if (entry_.blocked_signal != 0) worker_->call.unblock_on_leaving(entry_.blocked_signal);
}

// The next library may have switched fibers inside the call, which closed the gate, and this fiber
// may have come back on another thread.
[[gnu::noinline]] CallScope::~CallScope() {
  if (worker_ == nullptr || worker_ != this_worker) return;
  if (worker_->call.ticket() == entry_.ticket && worker_->call.leave()) return;
  if (entry_.blocked_signal != 0) worker_->call.unblock(entry_.blocked_signal);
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
