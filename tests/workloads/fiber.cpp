#include "workloads/fiber.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <boost/context/detail/fcontext.hpp>
#include <utility>

namespace workload {
namespace {

namespace fcontext = boost::context::detail;

[[gnu::noinline]] Fiber*& running_fiber() {
  static thread_local Fiber* running = nullptr;
  asm volatile("");
  return running;
}

std::span<std::byte> map_stack() {
  constexpr std::size_t kBytes = std::size_t{512} << 10;
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), kBytes};
}

}  // namespace

struct Fiber::Entry {
  static void fiber_main(fcontext::transfer_t from) {
    auto& self = *static_cast<Fiber*>(from.data);
    self.resumer_context_ = from.fctx;
    fiberscope_switch_end(self.handle_);
    self.body_();
    fiberscope_task_end(std::exchange(self.handle_, nullptr));
    self.leave(true);
  }
};

Fiber::Fiber(const FiberOptions& options, Body body)
    : body_(std::move(body)),
      stack_(options.stack.empty() ? map_stack() : options.stack),
      owns_stack_(options.stack.empty()) {
  const fiberscope_task_info info{.size = sizeof info,
                                  .pointer = this,
                                  .stack = stack_.data(),
                                  .stack_size = stack_.size(),
                                  .name = options.name,
                                  .entry = reinterpret_cast<void (*)()>(Entry::fiber_main),
                                  .sticky = options.pinned_to ? 1 : 0,
                                  .worker = options.pinned_to.value_or(0)};
  handle_ = fiberscope_task_create(&info);
  context_ =
      fcontext::make_fcontext(stack_.data() + stack_.size(), stack_.size(), Entry::fiber_main);
}

Fiber::~Fiber() {
  fiberscope_task_end(handle_);
  if (owns_stack_) munmap(stack_.data(), stack_.size());
}

void Fiber::resume() {
  resumer_ = std::exchange(running_fiber(), this);
  fiberscope_switch_begin();
  context_ = fcontext::jump_fcontext(context_, this).fctx;
  fiberscope_switch_end(resumer_ != nullptr ? resumer_->handle_ : nullptr);
  running_fiber() = resumer_;
}

void Fiber::leave(bool keep_context) {
  fiberscope_switch_begin();
  if (!keep_context) fiberscope_switch_context(nullptr, nullptr, nullptr);
  resumer_context_ = fcontext::jump_fcontext(resumer_context_, nullptr).fctx;
  fiberscope_switch_end(handle_);
}

void Fiber::park() { running_fiber()->leave(true); }

void Fiber::park_without_context() { running_fiber()->leave(false); }

WorkerThread::WorkerThread(const char* name, std::function<void(const std::atomic<bool>&)> body)
    : thread_([this, name, work = std::move(body)] {
        id_ = fiberscope_worker_start(name);
        tid_ = gettid();
        tid_.notify_one();
        work(stop_);
      }) {
  tid_.wait(0);
}

WorkerThread::~WorkerThread() {
  stop_ = true;
  stop_.notify_all();
  thread_.join();
}

}  // namespace workload
