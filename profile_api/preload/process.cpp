// Follows the life of the process: its start, its threads, and each way in which it can end.
#include <linux/sched.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <threads.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

#include "../fork.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "recorded_process.hpp"
#include "scheduler_hooks/registry/worker.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/listener_thread.hpp"
#include "stackwalk/self/shared_code_map.hpp"

using namespace fiberscope;
using namespace std::chrono_literals;

FIBERSCOPE_NEXT(pthread_create, int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*));
FIBERSCOPE_NEXT(thrd_create, int(thrd_t*, thrd_start_t, void*));
FIBERSCOPE_NEXT(fork, pid_t());
FIBERSCOPE_NEXT(forkpty, pid_t(int*, char*, const termios*, const winsize*));
FIBERSCOPE_NEXT(daemon, int(int, int));
FIBERSCOPE_NEXT(_exit, void(int));
FIBERSCOPE_NEXT(unshare, int(int));
FIBERSCOPE_NEXT(setns, int(int, int));

// Unless it is optimised away, run_launch is a frame of every thread. Reports fold it by this name.
namespace fiberscope {
namespace {

// A process ends when its last thread does, and the listener must not be that thread: it would
// keep the process alive, or run the exit handlers without the program's descriptors.
pthread_key_t thread_exit_key;

// A fork in the middle of another thread's dlopen can leave the loader in a state in which starting
// a thread aborts. Where that cannot be ruled out, the listener waits for the child to start one.
std::atomic<bool> listener_put_off;

void count_thread_out(void*) {
  if (program_threads.fetch_sub(1) == 1) recorded_process::end_and_join();
}

void become_worker(const ThreadBirth* birth) noexcept {
  Worker* worker = this_worker != nullptr ? this_worker : start_worker(birth);
  if (worker != nullptr) worker->stays_until_exit = true;
  pthread_setspecific(thread_exit_key, &program_threads);
}

// Another library's constructor may start a thread before ours has run.
void adopt_main_thread() noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_key_create(&thread_exit_key, count_thread_out);
    become_worker(nullptr);
    watch_forks();
  });
}

// What a new thread is to run. Records are reused and never freed, because a thread's first call of
// the allocator, even of free, reserves 64 MiB of address space for it.
struct Launch {
  void (*body)() = nullptr;
  void* argument = nullptr;
  ThreadBirth birth;
  std::atomic<bool> in_use{true};
  Launch* next = nullptr;
};
std::atomic<Launch*> all_launches;

Launch* claim_launch() noexcept {
  for (Launch* launch = all_launches.load(); launch != nullptr; launch = launch->next) {
    if (!launch->in_use.load() && !launch->in_use.exchange(true)) return launch;
  }
  auto* launch = new (std::nothrow) Launch;
  if (launch == nullptr) return nullptr;
  launch->next = all_launches.load();
  while (!all_launches.compare_exchange_weak(launch->next, launch)) {
  }
  return launch;
}

ThreadBirth birth_with(const pthread_attr_t* given) noexcept {
  ThreadBirth birth{reserve_worker_id(), Clock::now()};
  pthread_attr_t usual;
  if (given == nullptr) pthread_attr_init(&usual);
  const pthread_attr_t* attributes = given != nullptr ? given : &usual;
  void* low = nullptr;
  pthread_attr_getstack(attributes, &low, &birth.stack_size);
  // Where no stack was given, the C library reports one that ends at address zero.
  const auto address = reinterpret_cast<std::uintptr_t>(low);
  if (address != 0 && address + birth.stack_size != 0) birth.stack_low = address;
  pthread_attr_getstacksize(attributes, &birth.stack_size);
  if (given == nullptr) pthread_attr_destroy(&usual);
  return birth;
}

[[gnu::noinline]] std::pair<void (*)(), void*> take_launch(Launch& launch) noexcept {
  const std::pair call(launch.body, launch.argument);
  become_worker(&launch.birth);
  launch.in_use.store(false);
  blanket_mask::adopt_inherited();
  return call;
}

template <typename Result>
Result run_launch(void* launch) {
  const auto [body, argument] = take_launch(*static_cast<Launch*>(launch));
  return reinterpret_cast<Result (*)(void*)>(body)(argument);
}

// `create` returns zero or an error.
template <typename Result, typename Create>
int create_worker(Result (*body)(void*), void* argument, const pthread_attr_t* attributes,
                  int no_memory, Create create) noexcept {
  adopt_main_thread();
  if (listener_put_off.exchange(false)) recorded_process::begin_again();
  Launch* launch = claim_launch();
  if (launch == nullptr) return no_memory;
  launch->body = reinterpret_cast<void (*)()>(body);
  launch->argument = argument;
  launch->birth = birth_with(attributes);
  program_threads.fetch_add(1);
  const blanket_mask::AskedMaskScope inherited;
  const int error = create(run_launch<Result>, launch);
  if (error != 0) {
    program_threads.fetch_sub(1);
    launch->in_use.store(false);
  }
  return error;
}

// Not in a fork handler, which may run while the program's allocator is still locked.
pid_t carry_on_in_child(pid_t result) noexcept {
  if (result != 0) return result;
  become_worker(nullptr);
  // A grandchild inherits the doubt.
  if (parent_had_threads && !shared_code_map::only_permanent_modules())
    listener_put_off.store(true);
  if (!listener_put_off.load()) recorded_process::begin_again();
  return 0;
}

// The kernel refuses some changes of namespace to a process with two threads.
template <typename Call>
int without_listener(Call call) noexcept {
  if (program_threads.load() != 1 || listener_put_off.load()) return call();
  recorded_process::end_and_join();
  const int result = call();
  recorded_process::begin_again();
  return result;
}

[[gnu::constructor]] void on_load() {
  adopt_main_thread();
  recorded_process::begin();
}

// The last round of a million tasks takes seconds.
[[gnu::destructor]] void on_exit() { recorded_process::end(30s); }

}  // namespace
}  // namespace fiberscope

extern "C" {

FIBERSCOPE_API int pthread_create(pthread_t* newthread, const pthread_attr_t* attr,
                                  void* (*start_routine)(void*), void* arg) noexcept {
  const auto create = next_pthread_create.get();
  if (is_starting_own_thread()) return create(newthread, attr, start_routine, arg);
  return create_worker(start_routine, arg, attr, EAGAIN, [&](auto run, void* launch) {
    return create(newthread, attr, run, launch);
  });
}

FIBERSCOPE_API int thrd_create(thrd_t* thr, thrd_start_t func, void* arg) {
  return create_worker(func, arg, nullptr, thrd_nomem, [&](auto run, void* launch) {
    return next_thrd_create.get()(thr, run, launch);
  });
}

FIBERSCOPE_API pid_t fork() noexcept { return carry_on_in_child(next_fork.get()()); }

FIBERSCOPE_API pid_t forkpty(int* amaster, char* name, const termios* termp,
                             const winsize* winp) noexcept {
  return carry_on_in_child(next_forkpty.get()(amaster, name, termp, winp));
}

FIBERSCOPE_API int daemon(int nochdir, int noclose) noexcept {
  return carry_on_in_child(next_daemon.get()(nochdir, noclose));
}

FIBERSCOPE_API int unshare(int flags) noexcept {
  const auto call = [&] { return next_unshare.get()(flags); };
  constexpr int kNeedOneThread = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
  return (flags & kNeedOneThread) != 0 ? without_listener(call) : call();
}

FIBERSCOPE_API int setns(int fd, int nstype) noexcept {
  const auto call = [&] { return next_setns.get()(fd, nstype); };
  constexpr int kNeedOneThread = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME;
  return nstype == 0 || (nstype & kNeedOneThread) != 0 ? without_listener(call) : call();
}

// It may be called from a signal handler, with a lock held that the listener needs.
FIBERSCOPE_API void _exit(int status) {
  recorded_process::end(2s);
  next__exit.get()(status);
  __builtin_unreachable();
}

FIBERSCOPE_API void _Exit(int status) noexcept { _exit(status); }
}
