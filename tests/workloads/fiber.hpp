// The least scheduler that calls the hooks: a test resumes each fiber by hand, on any thread.
#pragma once

#include <fiberscope/hooks.h>

#include <optional>
#include <span>
#include <thread>

#include "workloads/work.hpp"

namespace workload {

struct FiberOptions {
  const char* name = nullptr;
  std::optional<std::uint32_t> pinned_to{};
  std::span<std::byte> stack{};  // If empty, it maps one and unmaps it when it is destroyed.
};

class Fiber {
 public:
  Fiber(const FiberOptions& options, Body body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  // Its stack is not unwound.
  ~Fiber();

  // Runs it until it parks or ends.
  void resume();
  [[nodiscard]] bool ended() const { return handle_ == nullptr; }
  [[nodiscard]] fiberscope_task* handle() const { return handle_; }
  [[nodiscard]] std::span<std::byte> stack() const { return stack_; }

  // These are for the running fiber.
  static void park();
  static void park_without_context();

 private:
  struct Entry;
  void leave(bool keep_context);

  Body body_;
  std::span<std::byte> stack_;
  bool owns_stack_;
  fiberscope_task* handle_;
  void* context_;
  void* resumer_context_ = nullptr;
  Fiber* resumer_ = nullptr;
};

// A thread that is a worker by the time the constructor returns. Its body gets a flag that is set
// when it should return.
class WorkerThread {
 public:
  WorkerThread(const char* name, std::function<void(const std::atomic<bool>&)> body);
  ~WorkerThread();

  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] pid_t tid() const { return tid_; }

 private:
  std::atomic<bool> stop_{};
  std::uint32_t id_ = 0;
  std::atomic<pid_t> tid_{};
  std::thread thread_;
};

}  // namespace workload
