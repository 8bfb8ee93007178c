#include "scheduler_hooks/events/event_log.hpp"

#include "scheduler_hooks/lazy_map.hpp"

namespace fiberscope::event_log {

constinit std::atomic<const StackLogger*> stack_logger;
constinit Relaxed<bool> stamp_in_ns;
constinit std::atomic<EventRing*> shared_ring;
constinit std::atomic<bool> any_ring;

EventRing* make_ring(std::atomic<EventRing*>& home) noexcept {
  any_ring.store(true);
  return map_once(home);
}

void reset_after_fork() noexcept {
  if (EventRing* ring = shared_ring.load()) ring->forget_writer();
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (EventRing* ring = worker->events.load()) ring->forget_writer();
  }
}

}  // namespace fiberscope::event_log
