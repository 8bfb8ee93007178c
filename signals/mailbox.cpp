#include "signals/mailbox.hpp"

#include <sys/mman.h>

#include "scheduler_hooks/processor.hpp"

namespace fiberscope {
namespace {

void describe_stop(const Worker& worker, const ucontext_t& context, WorkerStop& stop) noexcept {
  // A wait that kept the signal blocked gets it as it ends.
  const bool ends_wait = worker.call.delivering();
  stop.registers =
      ends_wait ? registers_of(worker.call.registers()) : Registers::of_signal(context);
  stop.follows_system_call = ends_wait || processor::follows_system_call(context);
  stop.is_own_stack = true;
  const auto alternate = reinterpret_cast<std::uintptr_t>(context.uc_stack.ss_sp);
  stop.alternate_stack = {alternate, alternate + context.uc_stack.ss_size};
}

}  // namespace

Mailbox* Mailbox::create() noexcept {
  // All zero is a valid mailbox. Constructing it would touch pages that may never be used.
  void* memory = mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Mailbox*>(memory);
}

void Mailbox::reset_all_after_fork() noexcept {
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    for (const auto& place : worker->mailboxes) {
      if (Mailbox* mailbox = place.load()) mailbox->slot_.finish();
    }
  }
}

template <typename Walk>
void Mailbox::on_walk_stack(Walk walk) noexcept {
  const auto run = [](void* raw) {
    std::array<std::byte, kStackCopyBytes> scratch;
    (*static_cast<Walk*>(raw))(scratch);
  };
  processor::fiberscope_call_on_stack(&walk, run, walk_stack_.data() + walk_stack_.size());
}

void Mailbox::on_trigger(int trigger, const Worker& worker, const ucontext_t& context) noexcept {
  if (!slot_.is_requested_by(trigger)) return;
  const std::uint64_t began = processor::read_cycles();
  describe_stop(worker, context, slot_.stop());
  if (slot_.arrive(worker)) {
    on_walk_stack([&](std::span<std::byte> scratch) { slot_.walk_self(worker, scratch); });
  }
  pause_.store(processor::read_cycles() - began, std::memory_order_relaxed);
}

void Mailbox::on_timer(const Worker& worker, const ucontext_t& context) noexcept {
  const std::uint64_t began = processor::read_cycles();
  describe_stop(worker, context, timer_stop_);
  on_walk_stack([&](std::span<std::byte> scratch) { queue_.push(worker, timer_stop_, scratch); });
  pause_.store(processor::read_cycles() - began, std::memory_order_relaxed);
}

}  // namespace fiberscope
