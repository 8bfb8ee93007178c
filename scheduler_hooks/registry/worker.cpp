#include "scheduler_hooks/registry/worker.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <new>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/own_work.hpp"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier): the loader's name.

namespace fiberscope {

constinit thread_local Worker* this_worker = nullptr;

namespace {

std::atomic<Worker*> all_workers;
std::atomic<std::uint32_t> next_id;
std::atomic<std::uint64_t> list_version;
std::atomic<sem_t*> posted_at_start;

Worker* claim_record() noexcept {
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    if (!worker->claimed.load() && !worker->claimed.exchange(true)) return worker;
  }
  void* memory =
      mmap(nullptr, sizeof(Worker), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  auto* worker = new (memory) Worker;
  if (!worker->alternate_stack.map()) {
    munmap(memory, sizeof(Worker));
    return nullptr;
  }
  worker->claimed.store(true);
  worker->next = all_workers.load();
  while (!all_workers.compare_exchange_weak(worker->next, worker)) {
  }
  return worker;
}

void release_record(Worker& worker) noexcept {
  worker.ended.set(Clock::now());
  worker.generation.store(0);
  // A fiber that its thread died on is left parked, with no context.
  worker.switching.set(false);
  worker.end_switch(worker.root);
  if (worker.root != nullptr) task_table.end(*worker.root);
  worker.copying.leaving.set({});
  for (Task* record : std::exchange(worker.copying.records, {})) {
    if (record != nullptr) task_table.end(*record);
  }
  worker.departure.set(nullptr, {});
  worker.current.set(nullptr);
  worker.root = nullptr;
  list_version.fetch_add(1);
  worker.claimed.store(false);
}

TaskStack own_stack(const ThreadBirth* birth) noexcept {
  TaskStack stack;
  std::size_t size = 0;
  if (birth != nullptr) {
    // The C library keeps the thread's own record at the top of its stack, within a page of the
    // end.
    const std::size_t above = birth->stack_low != 0 ? 0 : 4096;
    size = birth->stack_size - above;
    stack.high = birth->stack_low != 0 ? birth->stack_low + size : pthread_self();
  } else if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* low = nullptr;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    stack.high = reinterpret_cast<std::uintptr_t>(low) + size;
  } else if (rlimit limit{}; gettid() == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0) {
    // For the main thread, the C library needs /proc/self/maps, which may not be there.
    stack.high = reinterpret_cast<std::uintptr_t>(__libc_stack_end);
    size = limit.rlim_cur;
  } else {
    return {};
  }
  // With no limit, the main thread's stack is said to reach down to the heap, which then grows into
  // it.
  constexpr std::size_t kLargest = std::size_t{1} << 30;
  stack.low = stack.high - std::min(size, kLargest);
  // The loader runs constructors from code without unwind information, right at the stack's start.
  constexpr std::uintptr_t kStartFrame = 32;
  stack.entry_sp = reinterpret_cast<std::uintptr_t>(__libc_stack_end) - kStartFrame;
  return stack;
}

void identify_thread(Worker& worker) noexcept {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  worker.cpu_clock.set(clock);
  worker.tid.set(gettid());
}

// Set while the thread is a worker, for the sake of its destructor.
pthread_key_t exit_key;

void prepare_process() noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_key_create(&exit_key, [](void*) { stop_worker(); }); });
}

}  // namespace

void Worker::begin_switch_from_wait(std::uintptr_t pc, std::uintptr_t sp,
                                    std::uintptr_t fp) noexcept {
  idle.leave();
  call.leave();
  begin_switch({pc, sp, fp});
}

void Worker::end_traced_switch(Task* arrived, TaskState leave_as, std::uintptr_t sp) noexcept {
  // First, while no other worker can have the task that leaves.
  if (Task* left = running(); left != arrived) trace::log_switch(*this, arrived, left, leave_as);
  change_task(arrived, leave_as, sp);
}

[[gnu::noinline]] Task* spawn_task(TaskIdentity identity, const TaskStack& stack,
                                   std::uintptr_t entry) noexcept {
  const Task* parent = creator_of(identity.origin);
  if (parent != nullptr) identity.parent = parent->id.get();
  Task* task = task_table.create(identity, stack, entry, parent);
  if (task != nullptr && trace::wants_creations()) trace::log_creation(*task, caller_registers());
  return task;
}

WorkerId reserve_worker_id() noexcept { return WorkerId{next_id.fetch_add(1)}; }

Worker* start_worker(const ThreadBirth* birth) noexcept {
  const ErrnoGuard errno_guard;
  const OwnWork own_work;
  prepare_process();
  Worker* worker = claim_record();
  if (worker == nullptr) return nullptr;
  identify_thread(*worker);
  worker->idle.forget();
  worker->call.forget();
  worker->name.set({});
  worker->jump = {};
  worker->polls.set(0);
  worker->runtime_phase.set(nullptr);
  worker->at_safepoints_only.set(false);
  worker->declared.set(false);
  worker->says_idle.set(false);
  worker->is_off_task_stack.set(false);
  worker->ticks_due.store(0);
  if (EventRing* ring = worker->events.load()) ring->forget_writer();
  worker->stays_until_exit = false;
  const std::uint32_t generation =
      static_cast<std::uint32_t>(birth != nullptr ? birth->id : reserve_worker_id()) + 1;
  worker->created.set(birth != nullptr ? birth->time : Clock::time_point{});
  worker->root = task_table.create({.pointer = pthread_self(),
                                    .sticky_worker = generation,
                                    .origin = Origin::kThread,
                                    .name = {}},
                                   own_stack(birth), 0);
  worker->alternate_stack.install();
  pthread_setspecific(exit_key, worker);
  worker->trace_id = generation;
  worker->end_switch(worker->root);
  worker->first_state_word.set(worker->current_state_word.get());
  this_worker = worker;
  worker->generation.store(generation);
  list_version.fetch_add(1);
  if (sem_t* semaphore = posted_at_start.exchange(nullptr)) sem_post(semaphore);
  return worker;
}

void stop_worker() noexcept {
  Worker* worker = this_worker;
  if (worker == nullptr) return;
  const ErrnoGuard errno_guard;
  worker->idle.leave();
  worker->call.leave();
  this_worker = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  pthread_setspecific(exit_key, nullptr);
  worker->alternate_stack.remove();
  timespec cpu{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
  worker->final_cpu_ns.set(static_cast<std::uint64_t>(cpu.tv_sec * 1'000'000'000 + cpu.tv_nsec));
  release_record(*worker);
}

void reclaim_worker(Worker& worker, WorkerId id) noexcept {
  if (worker.id() != id) return;
  worker.final_cpu_ns.set(0);
  release_record(worker);
}

void reset_workers_after_fork() noexcept {
  trace::wanted.set(0);
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    worker->signal_sources.store(0);
    worker->is_about_to_exec.store(false);
    if (worker == this_worker) {
      worker->created.set({});
      identify_thread(*worker);
      next_id.store(worker->generation.load());
    } else if (worker->id()) {
      release_record(*worker);
    }
  }
}

Worker* first_worker() noexcept { return all_workers.load(); }

std::uint64_t worker_list_version() noexcept { return list_version.load(); }

void post_when_worker_starts(sem_t& semaphore) noexcept { posted_at_start.store(&semaphore); }

void rename_worker(Worker& worker, const char* name) noexcept {
  worker.name.set(ShortName::of(name));
  list_version.fetch_add(1);
}

}  // namespace fiberscope
