#include "fork.hpp"

#include <pthread.h>

#include "collector/event_drain.hpp"
#include "listener_claim.hpp"
#include "scheduler_hooks/adapters/stack_index.hpp"
#include "serving.hpp"
#include "signals/listener.hpp"
#include "signals/listener_thread.hpp"
#include "signals/mailbox.hpp"
#include "signals/task_round.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

// Only the thread that forked lives on. The others were cut off anywhere, so what they owned is
// leaked and what they had locked is made anew. The program's allocator may still be locked, so
// nothing here allocates; under `record`, the wrapper of fork starts a new listener afterwards.
void reset_in_child() noexcept {
  // First, so that nothing below logs an event for a listener.
  EventDrain::reset_after_fork();

  // What the listener had in hand.
  Listener::reset_after_fork();
  reset_own_threads_after_fork();
  shared_code_map::reset_after_fork();
  TaskRound::reset_after_fork();
  Mailbox::reset_all_after_fork();

  // The registry. Its locks come first, because releasing the other workers ends their tasks.
  stack_index::reset_after_fork();
  shared_stacks::reset_after_fork();
  reset_workers_after_fork();

  // The child may start a session and a control socket of its own.
  ListenerClaim::reset_after_fork();
  reset_serving_after_fork();
  parent_had_threads = program_threads.exchange(1) > 1;
}

[[gnu::constructor]] void watch_forks_on_load() { watch_forks(); }

}  // namespace

void watch_forks() noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, reset_in_child); });
}

}  // namespace fiberscope
