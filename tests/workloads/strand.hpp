// A fiber on any of three runtimes, whose task pointer tells which function it runs under. So a
// recording can be checked for a stack under the wrong tag, even where tasks have no names.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "workloads/work.hpp"

namespace workload {

// The hooks, Boost.Context or ucontext. A process that uses the hooks switches the adapters off.
enum class Runtime : std::uint8_t { kHooks, kBoost, kUcontext };
Runtime runtime_named(std::string_view name);

class Strand {
 public:
  struct Unmap {
    void operator()(Strand* strand) const;
  };
  using Pointer = std::unique_ptr<Strand, Unmap>;
  using Work = std::function<void(Strand&)>;

  // It runs under in_alpha or under in_beta. Its stack is unmapped with it. `paint` fills the
  // stack with plausible return addresses first.
  static Pointer make(Runtime runtime, bool alpha, Work work, bool paint = false);
  static bool runs_under_alpha(std::uint64_t task_pointer) { return task_pointer % 4096 >= 2048; }

  virtual void resume() = 0;
  virtual void park() = 0;
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] std::byte* stack_low() const;

 protected:
  Strand(bool alpha, Work work) : alpha_(alpha), work_(std::move(work)) {}
  virtual ~Strand() = default;
  void run();

 private:
  bool alpha_;
  bool ended_ = false;
  Work work_;
};

}  // namespace workload
