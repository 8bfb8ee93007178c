#include "signals/blanket_mask.hpp"

#include <atomic>
#include <bit>
#include <cstring>

#include "scheduler_hooks/registry/worker.hpp"
#include "signals/pending_signal.hpp"

namespace fiberscope::blanket_mask {
namespace {

// A mask as the kernel has it. The rest of a sigset_t is padding, which a signal's frame lacks.
using Bits = std::uint64_t;

constexpr Bits kStandardSignals = (Bits{1} << 31) - 1;
// Of those 31, two cannot be blocked and one is ours. A blanket may also spare the six that report
// faults, as QEMU's spares three, and a few that the program uses.
constexpr int kFewestInBlanket = 18;

std::atomic<int> enabled_signal;
std::atomic<Bits> named_signals;
std::atomic<bool> ever_kept_open;

struct ThreadState {
  // False while a blanket mask that lacks our signal would be the program's own choice.
  std::atomic<bool> blanket_means_kept_open;
  // Spares the waits of other threads a system call. A jump that restores a mask outdates it.
  std::atomic<bool> kept_open_at_last_change;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;
constexpr auto kRelaxed = std::memory_order_relaxed;

constexpr Bits bit_of(int signal) noexcept { return Bits{1} << (signal - 1); }

Bits bits_of(const sigset_t& set) noexcept {
  Bits bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

bool is_blanket(Bits mask, int signal) noexcept {
  const Bits uncounted = bit_of(signal) | bit_of(SIGKILL) | bit_of(SIGSTOP);
  return std::popcount(mask & kStandardSignals & ~uncounted) >= kFewestInBlanket;
}

bool has_shape_of_kept_open(Bits in_kernel, int signal) noexcept {
  return (in_kernel & bit_of(signal)) == 0 && is_blanket(in_kernel, signal);
}

bool is_kept_open(Bits in_kernel, int signal) noexcept {
  return signal == enabled_signal.load(kRelaxed) &&
         this_thread.blanket_means_kept_open.load(kRelaxed) &&
         has_shape_of_kept_open(in_kernel, signal);
}

bool may_keep_open(int signal) noexcept {
  return this_worker != nullptr && (named_signals.load() & bit_of(signal)) == 0;
}

// Called before the mask changes, because a pending signal arrives the moment it does.
void prepare_to_keep_open() noexcept {
  if (!ever_kept_open.load(kRelaxed)) ever_kept_open.store(true);
  this_thread.blanket_means_kept_open.store(true, kRelaxed);
}

Bits mask_in_kernel() noexcept {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return bits_of(mask);
}

// Returns the mask before. Not inlined, so that only the waits that need its sets have them on
// their stack.
[[gnu::noinline]] Bits block(int signal) noexcept {
  sigset_t set;
  sigset_t before;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, &before);
  return bits_of(before);
}

Bits after_change(Bits mask, int how, Bits set) noexcept {
  return how == SIG_BLOCK ? mask | set : how == SIG_UNBLOCK ? mask & ~set : set;
}

// Returns the signal that it blocked, or zero.
int close_if_kept_open() noexcept {
  const int signal = enabled_signal.load(kRelaxed);
  if (!this_thread.blanket_means_kept_open.load(kRelaxed)) return 0;
  if (!is_kept_open(mask_in_kernel(), signal)) return 0;
  change_signal_mask(SIG_BLOCK, signal);
  return signal;
}

void close_on_return(int signal, ucontext_t& interrupted) noexcept {
  sigaddset(&interrupted.uc_sigmask, signal);
  this_thread.kept_open_at_last_change.store(false, kRelaxed);
}

}  // namespace

void enable(int signal) noexcept { enabled_signal.store(signal); }

bool was_ever_kept_open(int signal) noexcept {
  return signal == enabled_signal.load(kRelaxed) && ever_kept_open.load();
}

int change(MaskFunction real, int how, const sigset_t* set, sigset_t* before) noexcept {
  const int signal = enabled_signal.load(kRelaxed);
  const bool is_valid = how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
  if (signal == 0 || (set != nullptr && !is_valid)) return real(how, set, before);
  const Bits ours = bit_of(signal);
  const bool meant_kept_open = this_thread.blanket_means_kept_open.load(kRelaxed);

  const Bits asked = set != nullptr ? bits_of(*set) : 0;
  const bool has_ours = (asked & ours) != 0;
  const bool blanket = is_blanket(asked, signal);
  sigset_t passed;
  if (set != nullptr) passed = *set;
  if (how != SIG_UNBLOCK && has_ours && blanket && may_keep_open(signal)) {
    prepare_to_keep_open();
    sigdelset(&passed, signal);
  } else if (how == SIG_BLOCK && has_ours && !blanket) {
    named_signals.fetch_or(ours);
  } else if ((how == SIG_UNBLOCK && has_ours && !blanket) ||
             (how == SIG_SETMASK && !has_ours && blanket)) {
    // The program singles the signal out to be open, and one that is pending must reach it.
    this_thread.blanket_means_kept_open.store(false, kRelaxed);
  }

  sigset_t room;
  if (before == nullptr) before = &room;
  if (const int error = real(how, set != nullptr ? &passed : nullptr, before)) return error;
  const Bits kernel_before = bits_of(*before);
  if (meant_kept_open && has_shape_of_kept_open(kernel_before, signal)) sigaddset(before, signal);
  if (set == nullptr) return 0;

  const Bits asked_after = after_change(bits_of(*before), how, asked);
  const Bits kernel_after = after_change(kernel_before, how, bits_of(passed));
  bool kept_open = (asked_after & ~kernel_after & ours) != 0;
  if (kept_open && !(is_blanket(asked_after, signal) && may_keep_open(signal))) {
    change_signal_mask(SIG_BLOCK, signal);
    kept_open = false;
  }
  if (has_shape_of_kept_open(asked_after, signal)) {
    this_thread.blanket_means_kept_open.store(false, kRelaxed);
  }
  this_thread.kept_open_at_last_change.store(kept_open, kRelaxed);
  return 0;
}

void adopt_inherited() noexcept {
  const int signal = enabled_signal.load(kRelaxed);
  if (signal == 0 || !may_keep_open(signal)) return;
  const Bits mask = mask_in_kernel();
  if ((mask & bit_of(signal)) == 0 || !is_blanket(mask, signal)) return;
  prepare_to_keep_open();
  this_thread.kept_open_at_last_change.store(true, kRelaxed);
  change_signal_mask(SIG_UNBLOCK, signal);
}

bool names(const sigset_t& set, int signal) noexcept {
  return signal != 0 && (bits_of(set) & bit_of(signal)) != 0 && !is_blanket(bits_of(set), signal);
}

void note_named(int signal) noexcept {
  named_signals.fetch_or(bit_of(signal));
  if (signal == enabled_signal.load(kRelaxed) && close_if_kept_open() != 0) {
    this_thread.kept_open_at_last_change.store(false, kRelaxed);
  }
}

bool hand_back(const siginfo_t& info, ucontext_t& interrupted) noexcept {
  if (!is_kept_open(bits_of(interrupted.uc_sigmask), info.si_signo)) return false;
  close_on_return(info.si_signo, interrupted);
  // A handler with SA_NODEFER would be entered again at once.
  change_signal_mask(SIG_BLOCK, info.si_signo);
  pending_signal::put_back(info);
  return true;
}

void close_if_named(int signal, ucontext_t& interrupted) noexcept {
  if (!may_keep_open(signal) && is_kept_open(bits_of(interrupted.uc_sigmask), signal)) {
    close_on_return(signal, interrupted);
  }
}

int close_for_wait() noexcept {
  if (!this_thread.kept_open_at_last_change.load(kRelaxed)) return 0;
  const int signal = enabled_signal.load(kRelaxed);
  const Bits before = block(signal);
  if (is_kept_open(before, signal)) return signal;
  if ((before & bit_of(signal)) == 0) {
    this_thread.kept_open_at_last_change.store(false, kRelaxed);
    change_signal_mask(SIG_UNBLOCK, signal);
  }
  return 0;
}

AskedMaskScope::AskedMaskScope() noexcept : closed_(close_if_kept_open()) {}

AskedMaskScope::~AskedMaskScope() {
  if (closed_ != 0 && may_keep_open(closed_)) change_signal_mask(SIG_UNBLOCK, closed_);
}

}  // namespace fiberscope::blanket_mask
