#include "signals/worker/stack_requests.hpp"

#include <utility>

#include "signals/handler.hpp"
#include "signals/pending_signal.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Longer than a runnable thread waits for a core, unless it is stopped or throttled.
constexpr auto kLongestBacklog = 2s;
// A need that has come once is likely to come again within this.
constexpr auto kLinger = 100ms;

// The timer's signal could come at any moment, even just after the thread has blocked it.
bool signalfd_is_waiting() { return pending_signal::may_reach_signalfd(handler::signal_number()); }

}  // namespace

StackRequests::StackRequests(SampledWorker& sampled, Backlog& backlog)
    : sampled_(sampled),
      backlog_(backlog),
      trigger_(sampled.tid()),
      timer_(sampled.tid(), sampled.cpu_clock(), sampled.sampling().recording_slot,
             sampled.mailbox().queue()) {
  sampled.mailbox().queue().clear();
}

// io_uring_enter runs the thread's pending kernel work while it waits, CPU timers included, and
// then fails for the signal that this has raised.
bool StackRequests::timer_could_harm() const {
  const bool has_other_way =
      !sampled_.sampling().settings.capture_timer && !UserModeTrigger::is_refused();
  return signalfd_is_waiting() || (has_other_way && sampled_.probe().has_waited_in_io_uring());
}

// The worker's record may have passed to a new thread.
bool StackRequests::is_its_own(const Capture& capture) const {
  return capture.worker == sampled_.info().id;
}

void StackRequests::collect() {
  Mailbox& mailbox = sampled_.mailbox();
  Sampling& sampling = sampled_.sampling();
  if (const std::uint64_t pause = mailbox.take_pause()) sampling.pauses.add(pause);

  const bool has_trigger = trigger_.is_open() && !sampling.is_ending;
  for (std::size_t left = mailbox.queue().size(); left > 0; --left, mailbox.queue().pop()) {
    const TimerQueue::Entry& entry = mailbox.queue().at(0);
    if (!is_its_own(entry.capture)) continue;
    const Backlog::TimerPlace place{
        left, time_between(timer_alive_at_ns_, entry.cpu_ns),
        time_between(entry.cpu_ns, mailbox.queue().at(left - 1).cpu_ns)};
    backlog_.take_timer_stack(entry, place, has_trigger);
    timer_silent_since_ns_.reset();
    timer_alive_at_ns_ = entry.cpu_ns;
  }
  collect_answer();
}

void StackRequests::collect_answer() {
  SuspendSlot& slot = sampled_.mailbox().slot();
  if (const Capture* capture = armed_at_ns_ ? slot.answered() : nullptr) {
    if (is_its_own(*capture)) {
      settle({*capture, slot.frames(), sampled_.sampling().clock.at(slot.answered_at())});
    }
    armed_at_ns_.reset();
    slot.finish();
  }
}

void StackRequests::settle(const Answer& answer) {
  armed_at_ns_.reset();
  unanswered_in_a_row_ = 0;
  // With no timer or no time left, no stack from the kernel will come, and this one is the closest.
  const bool is_all_there_is =
      timer_could_harm() || (sampled_.sampling().is_ending && !backlog_.has_had_a_stack());
  if (trigger_.fired_at_once() || is_all_there_is) return backlog_.take_user_stack(answer);
  backlog_.note_kernel_hit();
}

// A request outlasts a sleep. To give it up there would leave out the start of each burst of work.
void StackRequests::expire(std::uint64_t cpu_ns) {
  // A few tries are worth the wait, since giving up costs a new event.
  constexpr int kTries = 4;
  if (!armed_at_ns_ ||
      std::chrono::nanoseconds(cpu_ns - *armed_at_ns_) <= kTries * trigger_.delay() ||
      !sampled_.mailbox().slot().cancel()) {
    return;
  }
  armed_at_ns_.reset();
  trigger_.disarm();
  if (finds_signal_blocked()) return backlog_.drop(DropReason::kSignalBlocked);
  backlog_.note_kernel_hit();
  // Each try costs a thread in a long system call several interrupts.
  constexpr int kMostUnanswered = 2;
  if (++unanswered_in_a_row_ >= kMostUnanswered) trigger_rests_until_ = Clock::now() + kLinger;
}

bool StackRequests::finds_signal_blocked() {
  return signal_is_blocked_ = sampled_.probe().blocks_signal(handler::signal_number());
}

DropReason StackRequests::obstacle() {
  if (!sampled_.sampling().handler_is_ours) return DropReason::kHandlerReplaced;
  // A thread that opens the signal only for moments gets a try now and then.
  constexpr int kLooksBetweenTries = 8;
  if (signal_is_blocked_ && ++looks_while_blocked_ % kLooksBetweenTries == 0)
    signal_is_blocked_ = false;
  const bool may_be_blocked = signal_is_blocked_ || signalfd_is_waiting();
  return may_be_blocked && finds_signal_blocked() ? DropReason::kSignalBlocked : DropReason::kNone;
}

void StackRequests::note_armed() {
  if (!std::exchange(is_counted_as_armed_, true)) sampled_.worker().signal_sources.fetch_add(1);
}

void StackRequests::ask(const Tick& tick, std::uint64_t cpu_ns, bool is_on_core) {
  if (const DropReason reason = obstacle(); reason != DropReason::kNone) {
    stop();
    return backlog_.drop(reason);
  }
  const Sampling& sampling = sampled_.sampling();
  SuspendSlot& slot = sampled_.mailbox().slot();
  if (armed_at_ns_ || sampling.settings.capture_timer || tick.time < trigger_rests_until_ ||
      !slot.clear()) {
    return;
  }
  // The first perf event on a system can keep the listener waiting for many ticks.
  if (timer_needed_at_ == Clock::time_point{}) tend_timer(tick, cpu_ns, true);
  note_armed();
  if (sampled_.worker().is_about_to_exec.load()) return stop();
  using Found = UserModeTrigger::Found;
  const bool is_crowded = tick.is_late || (!is_on_core && tick.time < crowded_until_);
  const Found found = is_crowded && !sampling.is_ending ? Found::kInACrowd
                      : is_on_core                      ? Found::kOnCore
                                                        : Found::kOffCore;
  const bool awaited = found == Found::kOnCore && !sampling.settings.capture_inline;
  const bool is_open = trigger_.open(handler::signal_number());
  if (is_open) slot.request(trigger_.descriptor(), awaited, sampling.settings.max_depth);
  if (!is_open || !trigger_.arm(found, sampling.settings.period(), sampled_.sampling().random)) {
    std::ignore = slot.cancel();
    trigger_rests_until_ = tick.time + kLinger;
    return;
  }
  // Arming a thread on a core takes some of its time, too.
  armed_at_ns_ = is_on_core ? sampled_.read_cpu().value_or(cpu_ns) : cpu_ns;
  if (awaited && slot.await(trigger_.delay())) walk_held();
}

void StackRequests::walk_held() {
  Sampling& sampling = sampled_.sampling();
  SuspendSlot& slot = sampled_.mailbox().slot();
  // The worker may give up waiting at any moment, go on and free its stack.
  WorkerStop stop = slot.stop();
  stop.is_own_stack = false;
  const StackCopy copy = slot.innermost_frames();
  stop.memory = &copy;
  const Capture capture =
      capture_worker(sampled_.worker(), stop, shared_code_map::current(), sampling.room());
  // If it has, it is now walking itself.
  if (slot.release()) settle({capture, sampling.frames, sampling.clock.now()});
}

// The kernel sets a timer again as it delivers the signal. So one that fired while the program had
// reset the signal to its default, which is to ignore it, never fires again.
bool StackRequests::timer_is_lost(std::uint64_t cpu_ns) const {
  // Silence in the kernel is believed to be one long system call for this long.
  constexpr auto kLongestCall = 500ms;
  const auto longest_gap = sampled_.sampling().settings.period() + kernel_tick();
  const auto silence = time_between(timer_alive_at_ns_, cpu_ns);
  return silence > 2 * longest_gap &&
         (silence > kLongestCall ||
          sampled_.mailbox().queue().user_time_unseen(sampled_.cpu_clock()) > longest_gap);
}

void StackRequests::tend_timer(const Tick& tick, std::uint64_t cpu_ns, bool is_unwatched) {
  const Settings& settings = sampled_.sampling().settings;
  if (backlog_.of_any_kind() > static_cast<Round>(kLongestBacklog / settings.period()) + 1) {
    backlog_.drop(DropReason::kSuspendTimeout);
  }
  if (backlog_.waited() != 0) crowded_until_ = tick.time + kLinger;
  const bool is_owed = backlog_.size() > (armed_at_ns_ ? 1 : 0);
  if (is_owed || is_unwatched || tick.missed != 0 || settings.capture_timer) {
    timer_needed_at_ = tick.time;
  }
  if (tick.time - timer_needed_at_ > kLinger || signal_is_blocked_ || timer_could_harm() ||
      !sampled_.sampling().handler_is_ours || sampled_.worker().is_about_to_exec.load()) {
    timer_.stop();
    if (!armed_at_ns_) stop();
    return;
  }
  // At a low rate, what is owed should not wait for a whole period. But a timer that has yet to
  // fire may be due in a long system call, and to start it again could lose that call's stack.
  const bool is_slow =
      is_owed && !settings.capture_timer && settings.period() > kernel_tick() && timer_.has_fired();
  if (!timer_.is_running() || is_slow || timer_is_lost(cpu_ns)) {
    timer_alive_at_ns_ = cpu_ns;
    note_armed();
    if (!timer_.start(settings.period(), settings.max_depth) && !armed_at_ns_) {
      backlog_.drop(DropReason::kNoTimer);
    }
  }
  if (!is_owed || !timer_silent_since_ns_) timer_silent_since_ns_ = cpu_ns;
  // The thread is in a long system call, or else it blocks the signal.
  if (std::chrono::nanoseconds(cpu_ns - *timer_silent_since_ns_) > 2 * kernel_tick()) {
    timer_silent_since_ns_ = cpu_ns;
    if (finds_signal_blocked()) backlog_.drop(DropReason::kSignalBlocked);
  }
}

void StackRequests::stop() {
  timer_.stop();
  if (std::exchange(armed_at_ns_, std::nullopt)) {
    // A handler that is walking at this moment finishes into a slot that clear() will empty.
    std::ignore = sampled_.mailbox().slot().cancel();
    trigger_.disarm();
  }
  if (std::exchange(is_counted_as_armed_, false)) sampled_.worker().signal_sources.fetch_sub(1);
}

bool StackRequests::awaits_answer() const {
  const bool has_come = sampled_.mailbox().slot().answered() != nullptr || timer_stacks() != 0;
  return !has_come && (armed_at_ns_ || (timer_.is_running() && backlog_.size() != 0));
}

}  // namespace fiberscope
