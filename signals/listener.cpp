#include "signals/listener.hpp"

#include <sched.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "signals/handler.hpp"
#include "signals/listener_thread.hpp"
#include "signals/run.hpp"
#include "signals/shared_code_map.hpp"
#include "stackwalk/safe_read.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

bool wait_until(sem_t& semaphore, Clock::time_point deadline) noexcept {
  const auto since_boot = deadline.time_since_epoch();
  const timespec time{since_boot / 1s, (since_boot % 1s).count()};
  while (sem_clockwait(&semaphore, CLOCK_MONOTONIC, &time) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void require_safe_reads() {
  const int probe = 0;
  if (!safe_read<int>(reinterpret_cast<std::uintptr_t>(&probe))) {
    throw UserError("this process may not call process_vm_readv on itself (" +
                    std::generic_category().message(errno) + "); allow it in the seccomp policy");
  }
}

}  // namespace

Listener::Listener(Settings settings, Sink& sink) : settings_(std::move(settings)), sink_(sink) {
  require_safe_reads();
  shared_code_map::prepare();
  handler::install(settings_.signal);
  sem_init(&doorbell_, 0, 0);
  sem_init(&reply_, 0, 0);
  thread_ = start_listener_thread(
      [](void* self) -> void* {
        static_cast<Listener*>(self)->main();
        return nullptr;
      },
      this);
  call([](Run&) {});
}

Listener::~Listener() {
  stop();
  sem_destroy(&doorbell_);
  sem_destroy(&reply_);
}

void Listener::main() noexcept {
  tid_ = gettid();
  const bool own_descriptors = isolate_listener_thread();
  handler::begin_listening();
  try {
    Run run(settings_, sink_, own_descriptors);
    serve(run);
    header_ = run.finish();
  } catch (const std::exception& error) {
    // Out of memory, in practice. The profile ends here, and the program goes on.
    failure_ = error.what();
  }
  sink_.finish();
  handler::end_listening();
  ended_.store(true);
  sem_post(&reply_);
}

void Listener::serve(Run& run) {
  while (!stopping_.load()) {
    if (const Command* command = command_.load()) {
      (*command)(run);
      command_.store(nullptr);
      sem_post(&reply_);
    }
    run.do_duties();
    wait_until(doorbell_, run.next_duty());
  }
}

void Listener::call(const Command& command) {
  command_.store(&command);
  sem_post(&doorbell_);
  while (command_.load() != nullptr && !ended_.load()) wait_until(reply_, Clock::now() + 1s);
  command_.store(nullptr);
}

void Listener::set_threads(ThreadMask threads) {
  call([&](Run& run) {
    settings_.threads = std::move(threads);
    run.mask_changed();
  });
}

void Listener::inspect(const std::function<void()>& read) {
  bool done = false;
  call([&](Run& run) {
    run.flush();
    read();
    done = true;
  });
  if (!done) read();
}

void Listener::stop() {
  if (!thread_) return;
  stop_within(0s);
  pthread_join(*std::exchange(thread_, std::nullopt), nullptr);
  // The join returns a moment before the kernel stops counting the thread.
  const Clock::time_point deadline = Clock::now() + 100ms;
  while (tgkill(getpid(), tid_, 0) == 0 && Clock::now() < deadline) sched_yield();
}

bool Listener::stop_within(std::chrono::seconds limit) noexcept {
  stopping_.store(true);
  sem_post(&doorbell_);
  const Clock::time_point deadline = Clock::now() + limit;
  // In short steps, because the one reply may go to another thread that is also exiting.
  while (!ended_.load() && Clock::now() < deadline) wait_until(reply_, Clock::now() + 10ms);
  return ended_.load();
}

void Listener::forget_after_fork() noexcept {
  handler::end_listening();
  shared_code_map::reset_after_fork();
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (SuspendSlot* slot = worker->sampler.load()) slot->reset_after_fork();
  }
}

}  // namespace fiberscope
