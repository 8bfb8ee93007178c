#include "listener_claim.hpp"

#include <atomic>

#include "c_errors.hpp"

namespace fiberscope {
namespace {

using Holder = ListenerClaim::Holder;

std::atomic<Holder> current_holder;

}  // namespace

ListenerClaim::ListenerClaim(Holder holder) {
  Holder before = Holder::kNobody;
  if (current_holder.compare_exchange_strong(before, holder)) return;
  throw BusyError(before == Holder::kRecord
                      ? "`fiberscope record` is profiling this process; one session runs at a time"
                      : "another session is running; stop it first");
}

void ListenerClaim::reset_after_fork() noexcept { current_holder.store(Holder::kNobody); }

ListenerClaim::~ListenerClaim() { current_holder.store(Holder::kNobody); }

}  // namespace fiberscope
