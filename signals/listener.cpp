#include "signals/listener.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <system_error>
#include <utility>

#include "scheduler_hooks/own_work.hpp"
#include "signals/confinement.hpp"
#include "signals/listener_thread.hpp"
#include "signals/no_fork.hpp"
#include "signals/worker/thread_probe.hpp"
#include "signals/worker/unfollowed.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Callers come from functions such as _exit and fork, in which a thread cannot be cancelled.
class NoCancellation {
 public:
  NoCancellation() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

struct Shared {
  std::mutex mutex;
  std::weak_ptr<Listener> listener;
};

// Never destroyed, and made anew in a forked child.
Shared& the_shared() {
  alignas(Shared) static std::array<std::byte, sizeof(Shared)> room;
  static Shared* const shared = new (room.data()) Shared;
  return *shared;
}

// Set until the last listener's thread is gone, which is a moment after its last holder has let go.
std::atomic<bool> thread_exists;

void require_safe_reads() {
  const std::uint64_t probe = 0x0123'4567'89ab'cdefU;
  if (safe_read<std::uint64_t>(reinterpret_cast<std::uintptr_t>(&probe)) != probe) {
    throw UserError(
        "this process may neither call process_vm_readv on itself nor read "
        "/proc/thread-self/mem (" +
        std::generic_category().message(errno) + "); allow the call in the seccomp policy");
  }
}

// On a busy machine, to yield would be to give away a whole time slice.
void pause_briefly() noexcept {
  const NoCancellation no_cancellation;
  const timespec pause{0, 10'000};
  nanosleep(&pause, nullptr);
}

void set_coarse_time(Clock::time_point now) {
  task_table.set_coarse_time(static_cast<std::uint32_t>(now.time_since_epoch() / 1ms));
}

}  // namespace

bool wait_for_post(sem_t& semaphore, Clock::time_point deadline) noexcept {
  const NoCancellation no_cancellation;
  const auto since_boot = deadline.time_since_epoch();
  const timespec time{since_boot / 1s, (since_boot % 1s).count()};
  while (sem_clockwait(&semaphore, CLOCK_MONOTONIC, &time) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

std::shared_ptr<Listener> Listener::shared() {
  const std::lock_guard lock(the_shared().mutex);
  if (auto listener = the_shared().listener.lock()) return listener;
  while (thread_exists.load()) pause_briefly();
  auto listener = std::make_shared<Listener>();
  the_shared().listener = listener;
  return listener;
}

void Listener::reset_after_fork() noexcept {
  new (&the_shared()) Shared;
  thread_exists.store(false);
}

Listener::Listener() {
  const MemoryFile memory_file(false);
  require_safe_reads();
  shared_code_map::prepare();
  lend_unwinder_to_adapters();
  set_coarse_time(started_);
  sem_init(&doorbell_, 0, 0);
  sem_init(&reply_, 0, 0);
  thread_ = start_own_thread(
      [](void* self) -> void* {
        static_cast<Listener*>(self)->main();
        return nullptr;
      },
      this);
  pthread_getcpuclockid(thread_, &cpu_clock_);
  thread_exists.store(true);
}

// A thread's clock can be read only from inside its process.
bool Listener::is_of_this_process() const noexcept { return read_cpu_ns(cpu_clock_).has_value(); }

Listener::~Listener() {
  stopping_.store(true);
  wake();
  join_own_thread(thread_);
  // The join returns a moment before the kernel stops counting the thread.
  const Clock::time_point deadline = Clock::now() + 100ms;
  while (tgkill(getpid(), tid_, 0) == 0 && Clock::now() < deadline) pause_briefly();
  sem_destroy(&reply_);
  thread_exists.store(false);
}

void Listener::call(const std::function<void()>& command) {
  if (is_listener_thread()) return command();
  const std::lock_guard lock(callers_);
  command_.store(&command);
  wake();
  while (command_.load() != nullptr) wait_for_post(reply_, Clock::now() + 1s);
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void Listener::main() noexcept {
  const OwnWork own_work;
  std::optional<NoFork> while_awake(std::in_place);
  tid_ = gettid();
  own_descriptors_ = isolate_listener_thread();
  const MemoryFile memory_file(own_descriptors_);
  for (Clock::time_point next_look = started_ + 1s; !stopping_.load();) {
    const Clock::time_point now = Clock::now();
    set_coarse_time(now);
    handle_request();
    if (now >= next_look) {
      end_process_if_alone();
      next_look = now + 1s;
    }
    Clock::time_point due = next_look;
    for (ListenerJob* job : jobs_) due = std::min(due, job->work());
    // Or a short thread could come and go unseen.
    if (due - now > 2ms) post_when_worker_starts(doorbell_);
    while_awake.reset();
    wait_for_post(doorbell_, due);
    while_awake.emplace();
  }
}

void Listener::handle_request() noexcept {
  const auto* command = command_.load();
  if (command == nullptr) return;
  try {
    (*command)();
  } catch (...) {
    thrown_ = std::current_exception();
  }
  command_.store(nullptr);
  sem_post(&reply_);
}

// The program's last thread left by the bare system call, which runs no exit handler.
void Listener::end_process_if_alone() noexcept try {
  std::ignore = confinement::is_under_seccomp();
  if (!is_last_thread()) return;
  for (ListenerJob* job : jobs_) job->conclude();
  syscall(SYS_exit_group, 0);
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace fiberscope
