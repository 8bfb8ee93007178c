#include "listener_claim.hpp"

#include <pthread.h>

#include <atomic>

#include "c_errors.hpp"

namespace fiberscope {
namespace {

using Holder = ListenerClaim::Holder;

std::atomic<Holder> current_holder;

void forget_parent() noexcept { current_holder.store(Holder::kNobody); }

}  // namespace

ListenerClaim::ListenerClaim(Holder holder) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, forget_parent); });
  Holder before = Holder::kNobody;
  if (current_holder.compare_exchange_strong(before, holder)) return;
  throw BusyError(before == Holder::kRecord
                      ? "`fiberscope record` is profiling this process; one session runs at a time"
                      : "another session is running; stop it first");
}

ListenerClaim::~ListenerClaim() { current_holder.store(Holder::kNobody); }

}  // namespace fiberscope
