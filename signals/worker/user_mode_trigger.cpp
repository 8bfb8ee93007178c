#include "signals/worker/user_mode_trigger.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

#include "signals/confinement.hpp"

namespace fiberscope {
namespace {

// Well above the 6 microseconds by which an interrupt can be late in a virtual machine, so that the
// first expiry can be told from the second.
constexpr std::int64_t kShortestDelayNs = 16'000;
// Arming interrupts the thread, and code that is paced by a clock takes up its beat from there. A
// fixed delay would then always find it in the same place. The listener spins for the delay, so it
// is spread widely only where that matters most, in a thread that is often in the kernel.
constexpr std::int64_t kWideSpreadNs = 80'000;
constexpr std::int64_t kNarrowSpreadNs = 6'000;
// Nobody waits for a thread that is off its core, and it has been held up for longer.
constexpr std::int64_t kOffCoreSpreadNs = 400'000;
// On a crowded machine, the listener and the thread tend to get their cores on the kernel's tick,
// which is on a whole millisecond.
constexpr std::int64_t kCrowdSpreadNs = 1'000'000;
constexpr int kHitsForNarrowSpread = 32;
// Setting a delay is another interrupt for a thread on a core.
constexpr int kUsesOfOneDelay = 4;

std::array<std::atomic<bool>, confinement::kMostDescriptors> used_by_trigger;
std::atomic<bool> perf_is_refused;

}  // namespace

bool UserModeTrigger::open(int signal) {
  if (is_open()) return true;
  // The program could close a descriptor that it shares. Few seccomp policies allow the call, and
  // many kill the process for it.
  if (is_refused() || !confinement::may_keep_descriptors() || confinement::is_under_seccomp()) {
    perf_is_refused.store(true);
    return false;
  }
  if (!confinement::take_descriptor(confinement::Use::kTrigger)) return false;
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.size = sizeof event;
  event.config = PERF_COUNT_SW_CPU_CLOCK;
  event.sample_period = kShortestDelayNs;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  // Or it could signal the next program, before the listener's descriptors have been closed.
  // Kernels before 5.13 refuse this.
  for (const bool removed_on_exec : {true, false}) {
    event.remove_on_exec = removed_on_exec ? 1 : 0;
    descriptor_ =
        static_cast<int>(syscall(SYS_perf_event_open, &event, tid_, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (descriptor_ >= 0 || errno != EINVAL) break;
  }
  if (descriptor_ >= 0 && descriptor_ == last_descriptor_) {
    descriptor_ = fcntl(last_descriptor_, F_DUPFD_CLOEXEC, 0);
    close(last_descriptor_);
  }
  if (descriptor_ < 0) {
    if (errno != ESRCH && errno != EMFILE && errno != ENOMEM) perf_is_refused.store(true);
    confinement::return_descriptor(confinement::Use::kTrigger);
    return false;
  }
  counted_ns_ = 0;
  uses_of_delay_ = kUsesOfOneDelay;
  const f_owner_ex owner{F_OWNER_TID, tid_};
  if (std::cmp_less(descriptor_, used_by_trigger.size()) &&
      fcntl(descriptor_, F_SETOWN_EX, &owner) == 0 && fcntl(descriptor_, F_SETSIG, signal) == 0 &&
      fcntl(descriptor_, F_SETFL, O_ASYNC) == 0) {
    used_by_trigger[static_cast<std::size_t>(descriptor_)].store(true);
    return true;
  }
  disarm();
  return false;
}

void UserModeTrigger::draw_delay(std::int64_t spread_ns, std::mt19937_64& random) {
  const std::uint64_t delay_ns =
      kShortestDelayNs + random() % static_cast<std::uint64_t>(spread_ns);
  ioctl(descriptor_, PERF_EVENT_IOC_PERIOD, &delay_ns);
  delay_ = std::chrono::nanoseconds(delay_ns);
  uses_of_delay_ = 0;
}

bool UserModeTrigger::arm(Found found, std::chrono::nanoseconds tick_period,
                          std::mt19937_64& random) {
  // Otherwise the event goes on with what was left of its delay, and a thread that waits for a core
  // needs a whole one to get out of the kernel.
  if (found != Found::kOnCore) {
    draw_delay(found == Found::kOffCore ? std::min(kOffCoreSpreadNs, tick_period.count() * 3 / 4)
                                        : std::min(kCrowdSpreadNs, tick_period.count()),
               random);
    uses_of_delay_ = kUsesOfOneDelay;
  } else if (++uses_of_delay_ >= kUsesOfOneDelay) {
    // One in eight is wide anyway, or a thread in step with the narrow ones would never be found
    // out.
    const bool is_wide = hits_in_user_mode_ < kHitsForNarrowSpread || random() % 8 == 0;
    draw_delay(std::min(is_wide ? kWideSpreadNs : kNarrowSpreadNs, tick_period.count() / 2),
               random);
  }
  if (ioctl(descriptor_, PERF_EVENT_IOC_REFRESH, 1) == 0) return true;
  disarm();
  return false;
}

bool UserModeTrigger::fired_at_once() {
  std::uint64_t total_ns = 0;
  const bool is_read = read(descriptor_, &total_ns, sizeof total_ns) == sizeof total_ns;
  // The signal may be from an event before the last, with this one still armed.
  if (std::exchange(closed_since_signal_, 0) > 1) disarm();
  if (!is_read) return false;
  // An expiry is often late and never early, so the line is drawn close to the second.
  const std::chrono::nanoseconds counted(total_ns - std::exchange(counted_ns_, total_ns));
  const bool at_once = counted < delay_ * 7 / 4;
  hits_in_user_mode_ = at_once ? std::min(hits_in_user_mode_ + 1, kHitsForNarrowSpread) : 0;
  return at_once;
}

// Disabling would not do. Nothing tells whether the event has used up its one signal, and it would
// send either two or an endless stream the next time.
void UserModeTrigger::disarm() {
  if (descriptor_ < 0) return;
  last_descriptor_ = std::exchange(descriptor_, -1);
  close(last_descriptor_);
  closed_since_signal_ = std::min(closed_since_signal_ + 1, 2);
  confinement::return_descriptor(confinement::Use::kTrigger);
}

bool UserModeTrigger::may_have_used(int descriptor) noexcept {
  const auto index = static_cast<std::size_t>(descriptor);
  return index < used_by_trigger.size() && used_by_trigger[index].load();
}

bool UserModeTrigger::is_refused() noexcept { return perf_is_refused.load(); }

}  // namespace fiberscope
