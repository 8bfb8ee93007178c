#include "rules.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "base/errno_guard.hpp"

namespace fiberscope::check {
namespace {

using std::to_string;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Messages are made without printf, which needs more stack than a small fiber has.
std::string hex(std::uintptr_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.begin(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

std::string printable(const char* text, std::size_t limit) {
  std::string result(text, strnlen(text, limit));
  std::ranges::replace_if(
      result, [](char c) { return c < ' ' || c > '~'; }, '?');
  return result;
}

// As addr2line takes it.
std::string place_of(std::uintptr_t return_address) {
  Dl_info home{};
  link_map* module = nullptr;
  if (dladdr1(reinterpret_cast<void*>(return_address - 1), &home, reinterpret_cast<void**>(&module),
              RTLD_DL_LINKMAP) == 0) {
    return hex(return_address - 1);
  }
  return printable(home.dli_fname, PATH_MAX) + " " + hex(return_address - 1 - module->l_addr);
}

void say(const std::string& text) {
  const std::string line = "fiberscope check: " + text + "\n";
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
}

struct Stack {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;

  [[nodiscard]] bool exists() const { return low != 0; }
  [[nodiscard]] bool holds(std::uintptr_t sp) const { return low <= sp && sp <= high; }
  [[nodiscard]] bool is_mapped() const {
    const std::uintptr_t page = low & -static_cast<std::uintptr_t>(getpagesize());
    return low < high &&
           (msync(reinterpret_cast<void*>(page), high - page, MS_ASYNC) == 0 || errno != ENOMEM);
  }
  [[nodiscard]] std::string text() const { return hex(low) + " to " + hex(high); }
};

struct Task {
  enum State { kFound, kAlive, kEnded } state = kFound;
  std::uint64_t number = 0;
  std::string name;
  Stack stack;
  pid_t runner = 0;  // A thread, from its arrival until the second half of its next switch.
  std::uintptr_t made_at = 0;  // Return addresses.
  std::uintptr_t ended_at = 0;

  [[nodiscard]] std::string text() const {
    return "task #" + to_string(number) + (name.empty() ? "" : " '" + name + "'");
  }
};

struct Worker {
  pid_t tid;
  Task* task;  // Null on its own stack, or once the task has ended.
  bool on_own_stack;
  Stack stack;
  std::uintptr_t begun_at;  // Set between the halves.
};
constinit thread_local Worker worker{};

struct Account {
  std::mutex mutex;
  // An ended task stays until the registry gives its handle out again, which bounds the memory.
  std::map<const fiberscope_task*, Task> tasks;
  // By the end of the stack. One that lies inside another, as a local array does, is left out.
  std::map<std::uintptr_t, Task*> stacks;
  std::set<const char*> literals;
  std::uint64_t made = 0;
  std::uint64_t switches = 0;
  bool was_called = false;
  bool shares_stacks = false;  // The scheduler has called fiberscope_task_stack_copy.
  pthread_key_t thread_exit{};

  // The first live task with a byte of its stack in the range.
  Task* overlapping(const Stack& range) {
    const auto next = stacks.upper_bound(range.low);
    return next != stacks.end() && next->second->stack.low < range.high ? next->second : nullptr;
  }
  Task* owner_of(std::uintptr_t sp) { return overlapping({sp - 1, sp}); }
};

void on_thread_exit(void*);
void after_fork();

// Never destroyed: hooks are called during exit too.
Account& the_account() {
  static Account& account = *[] {
    auto* made = new Account;
    pthread_key_create(&made->thread_exit, on_thread_exit);
    pthread_atfork([] { the_account().mutex.lock(); }, [] { the_account().mutex.unlock(); },
                   after_fork);
    return made;
  }();
  return account;
}

// Holds the account for one call.
class Check {
 public:
  explicit Check(const Call& call) : call_(call) {
    account.was_called = true;
    if (worker.tid != 0) return;
    worker = {.tid = gettid(), .on_own_stack = true};
    pthread_setspecific(account.thread_exit, &worker);
  }

  [[noreturn]] void fail(const std::string& misuse, const std::string& detail,
                         const Task* task = nullptr) {
    const Task copy = task != nullptr ? *task : Task{};
    // The loader has a lock too, and so may a handler of SIGABRT.
    lock_.unlock();
    say(misuse + ": " + detail);
    say(std::string("  in ") + call_.hook + " on thread " + to_string(worker.tid) +
        (call_.caller.pc != 0 ? ", called from " + place_of(call_.caller.pc) : ""));
    if (worker.begun_at != 0) say("  the switch began at " + place_of(worker.begun_at));
    if (copy.made_at != 0) say("  " + copy.text() + " was made at " + place_of(copy.made_at));
    if (copy.ended_at != 0) say("  and ended at " + place_of(copy.ended_at));
    std::abort();
  }

  // Null for a task that is not followed.
  Task* live(const fiberscope_task* handle, const char* if_ended) {
    if (handle == nullptr) return nullptr;
    const auto entry = account.tasks.find(handle);
    if (entry == account.tasks.end()) {
      fail("not a task", "no hook gave out the handle " + hex(address_of(handle)));
    }
    Task& task = entry->second;
    if (task.state == Task::kEnded) fail(if_ended, task.text() + " has ended", &task);
    return task.state == Task::kAlive ? &task : nullptr;
  }

  // That the caller is on the stack that the worker was last said to have arrived at.
  void expect_stack(const char* misuse) {
    const std::uintptr_t sp = call_.caller.sp;
    const Task* owner = account.owner_of(sp);
    if (worker.on_own_stack ? owner == nullptr || account.shares_stacks
                            : !worker.stack.exists() || worker.stack.holds(sp)) {
      return;
    }
    const std::string expected = worker.on_own_stack ? "its own stack"
                                 : worker.task != nullptr
                                     ? worker.task->text() + " (" + worker.stack.text() + ")"
                                     : "a task that has ended";
    fail(misuse,
         "the worker should be on " + expected + ", but its stack pointer " + hex(sp) + " is in " +
             (owner != nullptr ? "the stack of " + owner->text() : "no task's stack"),
         worker.task != nullptr ? worker.task : owner);
  }

  void expect_no_switch() {
    if (worker.begun_at == 0) return;
    fail("missing second half",
         "no fiberscope_switch_end followed the last fiberscope_switch_begin");
  }

  Account& account = the_account();

 private:
  const ErrnoGuard errno_guard_;
  std::unique_lock<std::mutex> lock_{account.mutex};
  Call call_;
};

void on_thread_exit(void*) {
  Check check({"the thread's exit"});
  check.expect_no_switch();
  if (worker.task != nullptr) worker.task->runner = 0;
}

// Only the thread that forked is left.
void after_fork() {
  Account& account = the_account();
  if (worker.tid != 0) worker.tid = gettid();
  for (auto& [handle, task] : account.tasks) task.runner = &task == worker.task ? worker.tid : 0;
  account.mutex.unlock();
}

// A silent pass would look the same as a check that never ran.
[[gnu::destructor]] void sum_up() {
  Account& account = the_account();
  const std::lock_guard lock(account.mutex);
  // From `fiberscope check`. The shells and tools that its program starts say nothing.
  const char* first_pid = std::getenv("FIBERSCOPE_RECORD_CHECK");
  if (account.was_called) {
    say("no misuse in " + to_string(account.made) + " tasks and " + to_string(account.switches) +
        " switches");
  } else if (first_pid == nullptr || first_pid == to_string(getpid())) {
    say("process " + to_string(getpid()) +
        " called no hook here. Either it has none, or they are linked statically, or another "
        "library such as that of `fiberscope record` took the calls first");
  }
}

Stack stack_of(const fiberscope_task_info& info) {
  return {address_of(info.stack), address_of(info.stack) + info.stack_size};
}

}  // namespace

void before_create(const Call& call, const fiberscope_task_info* info) noexcept {
  Check check(call);
  if (info == nullptr ||
      info->size < offsetof(fiberscope_task_info, worker) + sizeof info->worker) {
    check.fail("bad task info", "set its size to sizeof(fiberscope_task_info)");
  }
  if ((info->stack == nullptr) != (info->stack_size == 0)) {
    check.fail("wrong stack bounds", "give both stack and stack_size, or neither");
  }
  const Stack stack = stack_of(*info);
  if (!stack.exists()) return;
  if (!stack.is_mapped()) {
    check.fail("wrong stack bounds",
               stack.text() + " is not all mapped; `stack` is the lowest address");
  }
  const Task* other = check.account.overlapping(stack);
  if (other != nullptr && !check.account.shares_stacks &&
      !(other->stack.low < stack.low && stack.high < other->stack.high)) {
    check.fail("stack in use",
               stack.text() + " overlaps the stack of " + other->text() + " (" +
                   other->stack.text() + "), which has not ended",
               other);
  }
}

void after_create(const Call& call, fiberscope_task* handle,
                  const fiberscope_task_info& info) noexcept {
  Check check(call);
  Account& account = check.account;
  constexpr std::size_t kLongestName = 31;
  Task& task = account.tasks[handle] = {
      .state = Task::kAlive,
      .number = ++account.made,
      .name = info.name != nullptr ? printable(info.name, kLongestName) : "",
      .stack = stack_of(info),
      .made_at = call.caller.pc};
  if (task.stack.exists() && account.overlapping(task.stack) == nullptr) {
    account.stacks[task.stack.high] = &task;
  }
}

void found(fiberscope_task* handle) noexcept {
  const Check check({});
  Task& task = check.account.tasks[handle];
  if (task.state == Task::kEnded) task = {};
}

void use(const Call& call, fiberscope_task* task) noexcept {
  Check(call).live(task, "use of an ended task");
}

void copy_stack(const Call& call, fiberscope_task* task) noexcept {
  Check check(call);
  check.live(task, "use of an ended task");
  check.account.shares_stacks = true;
}

void wait(const Call& call, const char* reason) noexcept {
  if (reason == nullptr || Check(call).account.literals.contains(reason)) return;
  Dl_info home{};
  const bool is_static = dladdr(reason, &home) != 0;
  Check check(call);
  if (!is_static) {
    check.fail("short-lived reason", "a reason is read later, so it must be a string literal");
  }
  check.account.literals.insert(reason);
}

void end(const Call& call, fiberscope_task* handle) noexcept {
  Check check(call);
  Task* task = check.live(handle, "task ended twice");
  if (task == nullptr) return;
  if (task->runner != 0 && task != worker.task) {
    check.fail("end of a running task",
               "thread " + to_string(task->runner) + " has not left " + task->text(), task);
  }
  if (task->stack.exists() && !task->stack.is_mapped()) {
    check.fail("stack freed too early", "the stack of " + task->text() + " is gone already", task);
  }
  auto& stacks = check.account.stacks;
  if (const auto entry = stacks.find(task->stack.high);
      entry != stacks.end() && entry->second == task) {
    stacks.erase(entry);
  }
  if (task == worker.task) worker.task = nullptr;
  task->state = Task::kEnded;
  task->ended_at = call.caller.pc;
}

void begin_switch(const Call& call) noexcept {
  Check check(call);
  check.expect_no_switch();
  check.expect_stack("jump without hooks, or wrong stack bounds");
  worker.begun_at = call.caller.pc;
}

void give_context(const Call& call, const void* sp) noexcept {
  Check check(call);
  if (worker.begun_at == 0) check.fail("context outside a switch", "give it between the halves");
  if (sp != nullptr && worker.stack.exists() && !worker.stack.holds(address_of(sp))) {
    check.fail("wrong context",
               hex(address_of(sp)) + " is outside the leaving stack, " + worker.stack.text(),
               worker.task);
  }
}

void end_switch(const Call& call, fiberscope_task* arrived) noexcept {
  Check check(call);
  Task* task = check.live(arrived, "switch to an ended task");
  if (worker.begun_at == 0) {
    check.fail("missing first half", "no fiberscope_switch_begin came before this", task);
  }
  if (task != nullptr && task->runner != 0 && task != worker.task) {
    check.fail("task on two workers",
               "thread " + to_string(task->runner) + " has not left " + task->text() +
                   "; it does so with the second half of its switch",
               task);
  }
  if (worker.task != nullptr) worker.task->runner = 0;
  worker.task = task;
  worker.on_own_stack = arrived == nullptr;
  worker.stack = task != nullptr ? task->stack : Stack{};
  check.expect_stack("wrong task, or wrong stack bounds");
  if (task != nullptr) task->runner = worker.tid;
  worker.begun_at = 0;
  ++check.account.switches;
}

void stop_worker(const Call& call) noexcept {
  Check check(call);
  check.expect_no_switch();
  if (worker.task != nullptr) {
    check.fail("worker stopped in a task", "it still runs " + worker.task->text(), worker.task);
  }
}

}  // namespace fiberscope::check
