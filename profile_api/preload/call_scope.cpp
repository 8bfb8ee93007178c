#include "call_scope.hpp"

#include "signals/blanket_mask.hpp"
#include "signals/handler.hpp"
#include "signals/pending_signal.hpp"

namespace fiberscope {

[[gnu::noinline]] CallScope::CallScope() noexcept : worker_(this_worker) {
  if (worker_ == nullptr) return;
  ticket_ = worker_->call.enter(caller_registers());
  blocked_signal_ = blanket_mask::close_for_wait();
  if (blocked_signal_ != 0) worker_->call.unblock_on_leaving(blocked_signal_);
}

// The next library may have switched fibers inside the call, which closed the gate, and this fiber
// may have come back on another thread.
[[gnu::noinline]] CallScope::~CallScope() {
  if (worker_ == nullptr || worker_ != this_worker) return;
  if (worker_->call.ticket() == ticket_ && worker_->call.leave()) return;
  if (blocked_signal_ != 0) worker_->call.unblock(blocked_signal_);
}

const sigset_t* CallScope::guard_mask(const sigset_t* mask, sigset_t&& room) noexcept {
  const int signal = handler::signal_number();
  if (mask == nullptr || signal == 0 || sigismember(mask, signal) == 1) return mask;
  if (handler::is_handled_by_program(signal)) {
    // It may be waiting for this very signal.
    pending_signal::discard_ours();
    return mask;
  }
  room = *mask;
  sigaddset(&room, signal);
  return &room;
}

[[gnu::noinline]] void PollScope::end_turn() noexcept {
  if (Worker* worker = this_worker) worker->polls.set(worker->polls.get() + 1);
}

}  // namespace fiberscope
