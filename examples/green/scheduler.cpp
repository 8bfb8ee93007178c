#include "green/scheduler.hpp"

#include <fiberscope/hooks.h>

#include <atomic>
#include <boost/context/fiber.hpp>
#include <boost/context/fixedsize_stack.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <deque>
#include <latch>
#include <string>
#include <thread>
#include <utility>

namespace green {

namespace context = boost::context;

namespace {
struct Worker;
}

struct Task {
  context::stack_context stack;
  context::fiber suspended;
  context::fiber worker_stack;  // Where the task goes when it waits.
  std::function<void()> body;
  Worker* home = nullptr;  // Whose queue it joins when it wakes.
  bool pinned = false;
  fiberscope_task* profiled = nullptr;
};

namespace {

struct Pool {
  std::deque<Worker> workers;
  std::atomic<std::size_t> tasks{0};
};

struct Worker {
  Pool* pool = nullptr;
  std::uint32_t profiled_id = 0;
  uv_loop_t loop{};
  uv_async_t doorbell{};
  std::atomic<bool> idle{false};

  std::mutex mutex;
  std::deque<Task*> queue;

  // What the running task leaves for the worker to do once it has switched out.
  Task* running = nullptr;
  std::mutex* to_unlock = nullptr;
  bool to_requeue = false;
};

// Boost would free a stack in the middle of the last switch, where time belongs to no task.
struct FreedByWorker {
  void deallocate(context::stack_context&) noexcept {}
};

// A guard page takes two mappings, and by default a process may have 65,530.
constexpr std::size_t kSmallestGuarded = std::size_t{64} << 10;

context::stack_context allocate_stack(std::size_t size) {
  return size < kSmallestGuarded ? context::fixedsize_stack(size).allocate()
                                 : context::protected_fixedsize_stack(size).allocate();
}

void free_stack(context::stack_context& stack) {
  if (stack.size < kSmallestGuarded) return context::fixedsize_stack().deallocate(stack);
  context::protected_fixedsize_stack().deallocate(stack);
}

thread_local Worker* current_worker = nullptr;

// Out of line and opaque: a compiler keeps a thread-local's address across a switch, after which
// the task may be on another thread.
[[gnu::noinline]] Worker& this_worker() {
  asm volatile("");
  return *current_worker;
}

void switch_to_worker(Task& task) {
  fiberscope_switch_begin();
  task.worker_stack = std::move(task.worker_stack).resume();
  fiberscope_switch_end(task.profiled);
}

void task_main(Task& task) {
  fiberscope_switch_end(task.profiled);
  std::exchange(task.body, nullptr)();
  fiberscope_task_end(task.profiled);
  fiberscope_switch_begin();
}

void spawn_on(Worker& home, const TaskOptions& options, std::function<void()> body) {
  auto* task = new Task{.body = std::move(body), .home = &home, .pinned = !!options.pinned_to};
  task->stack = allocate_stack(options.stack_bytes);
  const context::stack_context& stack = task->stack;
  const fiberscope_task_info info{.size = sizeof info,
                                  .pointer = task,
                                  .stack = static_cast<char*>(stack.sp) - stack.size,
                                  .stack_size = stack.size,
                                  .name = options.name,
                                  .entry = reinterpret_cast<void (*)()>(task_main),
                                  .sticky = task->pinned ? 1 : 0,
                                  .worker = home.profiled_id};
  task->profiled = fiberscope_task_create(&info);
  task->suspended = {std::allocator_arg, context::preallocated(stack.sp, stack.size, stack),
                     FreedByWorker(), [task](context::fiber&& worker_stack) {
                       task->worker_stack = std::move(worker_stack);
                       task_main(*task);
                       return std::move(task->worker_stack);
                     }};
  ++home.pool->tasks;
  wake(*task);
}

Task* take_from(Worker& owner, bool stealing) {
  const std::lock_guard lock(owner.mutex);
  const auto found =
      std::ranges::find_if(owner.queue, [&](Task* task) { return !stealing || !task->pinned; });
  if (found == owner.queue.end()) return nullptr;
  Task* task = *found;
  owner.queue.erase(found);
  return task;
}

Task* find_work(Worker& worker) {
  if (Task* task = take_from(worker, false)) return task;
  for (Worker& other : worker.pool->workers) {
    if (Task* task = take_from(other, true)) return task;
  }
  return nullptr;
}

void run_task(Worker& worker, Task& task) {
  task.home = &worker;
  worker.running = &task;
  fiberscope_switch_begin();
  task.suspended = std::move(task.suspended).resume();
  // Before the unlock or the requeue, which let another worker resume the task.
  fiberscope_switch_end(nullptr);

  if (!task.suspended) {
    free_stack(task.stack);
    delete &task;
    if (--worker.pool->tasks != 0) return;
    for (Worker& other : worker.pool->workers) uv_async_send(&other.doorbell);
  } else if (std::exchange(worker.to_requeue, false)) {
    wake(task);
  } else if (std::mutex* held = std::exchange(worker.to_unlock, nullptr)) {
    held->unlock();
  }
}

void work(Worker& worker) {
  constexpr unsigned kTasksBetweenPolls = 8;
  current_worker = &worker;
  for (unsigned turn = 1; worker.pool->tasks != 0; ++turn) {
    // Set before the look at the queues, so that a task queued after the look rings the doorbell.
    worker.idle = true;
    if (Task* task = find_work(worker)) {
      worker.idle = false;
      run_task(worker, *task);
      if (turn % kTasksBetweenPolls == 0) uv_run(&worker.loop, UV_RUN_NOWAIT);
    } else if (worker.pool->tasks != 0) {
      fiberscope_worker_idle();
      uv_run(&worker.loop, UV_RUN_ONCE);
      fiberscope_worker_busy();
    }
  }
}

void enlist(Worker& worker, unsigned index) {
  worker.profiled_id = fiberscope_worker_start(("worker-" + std::to_string(index)).c_str());
}

}  // namespace

void run(unsigned workers, std::function<void()> first) {
  Pool pool;
  for (unsigned i = 0; i < workers; ++i) {
    Worker& worker = pool.workers.emplace_back();
    worker.pool = &pool;
    uv_loop_init(&worker.loop);
    uv_async_init(&worker.loop, &worker.doorbell, nullptr);
  }
  Worker& own = pool.workers.front();
  enlist(own, 0);
  std::latch go(1);
  std::vector<std::thread> threads;
  for (unsigned i = 1; i < workers; ++i) {
    // One at a time, so that the profiler's worker ids are the scheduler's.
    std::atomic<bool> enlisted = false;
    threads.emplace_back([&, i] {
      enlist(pool.workers[i], i);
      enlisted = true;
      go.wait();
      work(pool.workers[i]);
    });
    while (!enlisted) std::this_thread::yield();
  }
  spawn_on(own, {.name = "main"}, std::move(first));
  go.count_down();
  work(own);

  for (std::thread& thread : threads) thread.join();
  for (Worker& worker : pool.workers) {
    uv_close(reinterpret_cast<uv_handle_t*>(&worker.doorbell), nullptr);
    uv_run(&worker.loop, UV_RUN_DEFAULT);
    uv_loop_close(&worker.loop);
  }
}

void spawn(const TaskOptions& options, std::function<void()> body) {
  Worker& here = this_worker();
  spawn_on(options.pinned_to ? here.pool->workers.at(*options.pinned_to) : here, options,
           std::move(body));
}

void yield() {
  this_worker().to_requeue = true;
  switch_to_worker(this_task());
}

Task& this_task() { return *this_worker().running; }

uv_loop_t& this_loop() { return this_worker().loop; }

void park(const char* reason, const void* object, std::mutex* held, Task* holder) {
  this_worker().to_unlock = held;
  fiberscope_task_wait(reason, object);
  if (holder != nullptr) set_holder(this_task(), *holder);
  switch_to_worker(this_task());
}

void set_holder(Task& waiter, Task& holder) {
  fiberscope_task_holder(waiter.profiled, holder.profiled);
}

void wake(Task& task) {
  // Once it is queued, the task may run and end at any moment.
  Worker& home = *task.home;
  const bool pinned = task.pinned;
  fiberscope_task_ready(task.profiled);
  {
    const std::lock_guard lock(home.mutex);
    home.queue.push_back(&task);
  }
  if (home.idle) {
    uv_async_send(&home.doorbell);
  } else if (!pinned) {
    auto& workers = home.pool->workers;
    const auto thief = std::ranges::find_if(workers, [](Worker& w) { return w.idle.load(); });
    if (thief != workers.end()) uv_async_send(&thief->doorbell);
  }
}

}  // namespace green
