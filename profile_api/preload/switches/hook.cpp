#include "hook.hpp"

#include <utility>

#include "scheduler_hooks/adapters/copying_switches.hpp"
#include "scheduler_hooks/adapters/followed_switches.hpp"
#include "scheduler_hooks/adapters/stack_room.hpp"
#include "stackwalk/processor.hpp"

namespace fiberscope {
namespace {

using processor::kArgumentRegisters;

// The routine is about to read the same word.
[[gnu::always_inline]] FIBERSCOPE_ON_HOST_STACK inline std::uintptr_t word_at(
    std::uintptr_t address) noexcept {
  return *reinterpret_cast<const std::uintptr_t*>(address);
}

class KeptVectors {
 public:
  KeptVectors() noexcept { fiberscope_save_vectors(saved_); }
  ~KeptVectors() { fiberscope_load_vectors(saved_); }
  KeptVectors(const KeptVectors&) = delete;
  KeptVectors& operator=(const KeptVectors&) = delete;

 private:
  VectorArguments saved_;
};

class AtSite {
 public:
  AtSite(const std::uintptr_t* registers, const StubHeader& header) noexcept
      : registers_(registers), header_(header), site_(header.site) {}

  [[nodiscard, gnu::always_inline]] FIBERSCOPE_ON_HOST_STACK SavedRegisters from() const noexcept {
    const std::uintptr_t sp = registers_[processor::kSp];
    const std::uintptr_t fp = registers_[processor::kFp];
    if (!site_.at_entry) return {header_.site_pc, sp, fp};
    if constexpr (processor::kCallPushesReturnAddress) return {word_at(sp), sp + sizeof sp, fp};
    return {registers_[processor::kFp + 1], sp, fp};  // The link register.
  }

  [[nodiscard, gnu::always_inline]] FIBERSCOPE_ON_HOST_STACK Swap swap() const noexcept {
    Swap swap{from(), {registers_[processor::kSp] + as_word(site_.saved_sp_offset)}};
    swap.loaded.sp = value_of(site_.to_sp, &swap.loaded.record);
    if (site_.saved_in.known()) {
      swap.saved.record = value_of(site_.saved_in);
    } else {
      swap.loaded.record = 0;
    }
    return swap;
  }

  [[nodiscard]] FIBERSCOPE_ON_HOST_STACK Landing landing(bool with_pc) const noexcept {
    return {value_of(site_.to_sp) + as_word(site_.arrival_offset),
            with_pc && site_.to_pc.known() ? value_of(site_.to_pc) : 0, site_.resumes_at_return};
  }

 private:
  static std::uintptr_t as_word(std::int64_t offset) noexcept {
    return static_cast<std::uintptr_t>(offset);
  }

  [[gnu::always_inline]] FIBERSCOPE_ON_HOST_STACK std::uintptr_t value_of(
      const ValuePath& path, std::uintptr_t* last_read = nullptr) const noexcept {
    std::uintptr_t value = header_.bias;
    if (path.base < ValuePath::kThreadPointer) [[likely]] {
      value = registers_[path.base];
    } else if (path.base == ValuePath::kThreadPointer) {
      value = reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
    }
    value += as_word(path.offsets[0]);
    for (std::size_t load = 1; load <= path.loads; ++load) {
      if (last_read != nullptr) *last_read = value;
      value = word_at(value) + as_word(path.offsets[load]);
    }
    return value;
  }

  const std::uintptr_t* registers_;
  const StubHeader& header_;
  const SwitchSite& site_;
};

[[gnu::noinline]] FIBERSCOPE_ON_HOST_STACK void follow_in_general(
    const std::uintptr_t* registers, const StubHeader& header) noexcept {
  const KeptVectors kept;
  const AtSite here(registers, header);
  if (header.site.kind == SwitchKind::kSwap) {
    const Swap swap = here.swap();
    // The record of a task that is switched to itself holds nothing yet.
    const bool is_to_itself = swap.saved.record != 0 && swap.saved.record == swap.loaded.record;
    follow_swap(swap, here.landing(!is_to_itself && swap.loaded.sp != 0));
  } else {
    follow_jump(here.from(), here.landing(true), header.site.has_setjmp);
  }
}

[[gnu::noinline, gnu::flatten]] FIBERSCOPE_ON_HOST_STACK void follow_slowly(
    const std::uintptr_t* registers, const StubHeader& header) noexcept {
  with_stack_room([registers, &header] { follow_in_general(registers, header); });
}

[[gnu::noinline, gnu::flatten]] FIBERSCOPE_ON_HOST_STACK void follow_other_than_swap(
    const std::uintptr_t* registers, const StubHeader& header) noexcept {
  const AtSite here(registers, header);
  if (header.site.kind == SwitchKind::kSetjmp) {
    fiberscope_last_setjmp = here.from();
  } else if (!header.site.has_setjmp || !follow_jump_quickly(here.from(), here.landing(true))) {
    follow_slowly(registers, header);
  }
}

// Nothing tells how many arguments the routine takes, so it gets more than any is known to.
constexpr std::size_t kStackArguments = 8;

template <std::size_t... kIndexes>
FIBERSCOPE_ON_HOST_STACK CopyResult call_original(const std::uintptr_t* call,
                                                  std::uintptr_t original,
                                                  std::index_sequence<kIndexes...>) {
  using Routine = CopyResult (*)(decltype(kIndexes)...);
  return reinterpret_cast<Routine>(original)(
      call[kIndexes < kArgumentRegisters ? kIndexes : kIndexes + 2]...);
}

}  // namespace

[[gnu::used, gnu::flatten]] FIBERSCOPE_ON_HOST_STACK void fiberscope_on_switch(
    const std::uintptr_t* registers, const StubHeader& header) noexcept {
  if (header.site.kind != SwitchKind::kSwap) return follow_other_than_swap(registers, header);
  if (!follow_swap_quickly(AtSite(registers, header).swap())) follow_slowly(registers, header);
}

[[gnu::used]] FIBERSCOPE_ON_HOST_STACK CopyResult
fiberscope_on_copying_switch(const std::uintptr_t* call, const StubHeader& header) {
  const std::uintptr_t* frame = call + kArgumentRegisters;
  CopyTicket ticket;
  {
    const KeptVectors kept;
    before_copying_switch({frame[1], reinterpret_cast<std::uintptr_t>(frame + 2), frame[0]},
                          ticket);
  }
  const CopyResult result = call_original(
      call, header.original, std::make_index_sequence<kArgumentRegisters + kStackArguments>());
  const KeptVectors kept;
  after_copying_switch(ticket);
  return result;
}

}  // namespace fiberscope
