#include "signals/suspend_slot.hpp"

#include <sys/mman.h>

#include <cassert>
#include <new>

#include "scheduler_hooks/processor.hpp"
#include "scheduler_hooks/spin.hpp"
#include "signals/handler.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Neither side ever sleeps for the other: a wake-up costs more than the walk that it would save.
// A signal reaches a thread on another core in about 10 microseconds.
constexpr auto kLongestAwait = 20us;
// Enough for a cold walk of a usual stack, and the most that a worker is ever held up.
constexpr auto kLongestHold = 50us;

}  // namespace

SuspendSlot* SuspendSlot::create() noexcept {
  // Mapped, so that only the pages in use take memory.
  void* memory = mmap(nullptr, sizeof(SuspendSlot), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : new (memory) SuspendSlot;
}

void SuspendSlot::reset_all_after_fork() noexcept {
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    for (const auto& place : worker->suspend_slots) {
      if (SuspendSlot* slot = place.load()) slot->finish();
    }
  }
}

void SuspendSlot::request(bool awaited, std::uint32_t max_depth) noexcept {
  assert(state_.load() == State::kIdle && max_depth <= frames_.size());
  max_depth_.set(max_depth);
  state_.store(awaited ? State::kAwaited : State::kPending);
}

bool SuspendSlot::await() noexcept {
  spin_until(kLongestAwait, [&] { return state_.load() != State::kAwaited; });
  return still_held() || (!move(State::kAwaited, State::kPending) && still_held());
}

bool SuspendSlot::cancel() noexcept {
  return move(State::kPending, State::kIdle) || move(State::kAwaited, State::kIdle);
}

bool SuspendSlot::clear() noexcept {
  return cancel() || move(State::kDone, State::kIdle) || state_.load() == State::kIdle;
}

void SuspendSlot::answer(const Worker& worker, const ucontext_t& context) noexcept {
  const State state = state_.load();
  if (state != State::kAwaited && state != State::kPending) return;
  const std::uint64_t began = processor::read_cycles();
  if (worker.call.delivering()) {
    stop_.registers = registers_of(worker.call.registers());
  } else {
    stop_.registers = Registers::of_signal(context);
  }
  const auto alternate = reinterpret_cast<std::uintptr_t>(context.uc_stack.ss_sp);
  stop_.alternate_stack = {alternate, alternate + context.uc_stack.ss_size};

  const bool must_walk =
      move(State::kAwaited, State::kHeld) ? !hold() : move(State::kPending, State::kWalking);
  if (must_walk) {
    processor::fiberscope_call_on_stack(this, walk_self, walk_stack_.data() + walk_stack_.size());
    state_.store(State::kDone);
  }
  pause_.store(processor::read_cycles() - began, std::memory_order_relaxed);
}

// Whether the listener let go in time.
bool SuspendSlot::hold() noexcept {
  if (spin_until(kLongestHold, [&] { return !still_held(); }) ||
      !move(State::kHeld, State::kWalking)) {
    return true;
  }
  // Once this worker goes on, its stack may be freed.
  handler::revoke_walk();
  return false;
}

void SuspendSlot::walk_self(void* slot) noexcept {
  auto& self = *static_cast<SuspendSlot*>(slot);
  const shared_code_map::Pin pin;
  const auto frames = std::span(self.frames_).first(self.max_depth_.get());
  std::array<std::byte, std::size_t{8} << 10> scratch;
  self.capture_ =
      capture_worker(*this_worker, self.stop_, pin.map(), {frames, self.labels_, scratch});
}

}  // namespace fiberscope
