#include "signals/task_round.hpp"

#include <algorithm>
#include <utility>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "signals/task_walk.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Tasks between two looks at the clock: enough for prefetching to pay, and some 30 microseconds.
constexpr std::size_t kBatch = 64;
// Each half of a round looks at this many even with no budget left, so that an estimate always
// exists.
constexpr std::size_t kFewestDrawn = 16;

std::array<TaskRound*, kMaxConcurrentRecordings> all_rounds{};

// Unused budget is saved up for this long, so that a burst of new tasks is soon caught up with.
Clock::duration most_credit(const Settings& settings) {
  return std::chrono::duration_cast<Clock::duration>(1s * settings.task_budget);
}

std::uint32_t milliseconds_of(Clock::duration duration) {
  return static_cast<std::uint32_t>(duration / 1ms);
}

}  // namespace

TaskRound::TaskRound(Sampling& sampling, Clock::time_point start, Clock::time_point watched_since)
    : sampling_(sampling),
      watched_since_(watched_since),
      credit_(most_credit(sampling.settings)),
      credited_until_(start) {
  all_rounds[sampling.recording_slot] = this;
}

TaskRound::~TaskRound() { all_rounds[sampling_.recording_slot] = nullptr; }

void TaskRound::reset_after_fork() noexcept { all_rounds = {}; }

bool TaskRound::walk_parked_tasks(const Tick& tick, Cycles stamp, bool last) {
  if (last || locks_.is_due(tick.time)) {
    for (const std::uint32_t slot : locks_.check(last)) unsettle(slot, next_round_);
  }
  gather_changes(tick);
  last_round_ = last;
  next_round_ = tick.round + 1;
  if (unsettled_.empty()) return false;

  blank_ = {.cycles = stamp, .round = tick.round, .worker = {}};
  age_ms_ = milliseconds_of(tick.time - watched_since_);
  visits_ = 0;
  weight_ns_ = 0;
  const Clock::time_point began = Clock::now();
  const Clock::duration half = allowance(tick) / 2;
  const auto affordable =
      static_cast<std::size_t>(static_cast<double>(half.count()) / ns_per_visit_);
  // Settled tasks lose nothing by a missed tick. For the others, this look stands for it too.
  const Round rounds = 1 + std::min(tick.missed, sampling_.most_unseen_rounds());
  const std::uint64_t weight_ns = sampling_.ns_of(rounds);
  if (!last) take_census();
  last ? visit_all(weight_ns) : visit_oldest(began + half, weight_ns);
  visit_at_random(std::max(kFewestDrawn, affordable), weight_ns);
  unsettled_.insert(unsettled_.end(), revisit_.begin(), revisit_.end());
  revisit_.clear();
  for (const std::uint32_t slot : census_) slots_[slot].is_counted = 0;
  census_.clear();

  // Wall time, capped so that being preempted does not eat the budget of the rounds to come.
  const Clock::duration spent = std::min(Clock::now() - began, 4 * half + 20us);
  credit_ -= spent;
  if (visits_ >= kFewestDrawn) {
    // A moving average, in which this round counts for a quarter.
    ns_per_visit_ +=
        (static_cast<double>(spent.count()) / static_cast<double>(visits_) - ns_per_visit_) / 4;
  }

  if (tick.missed >= rounds && weight_ns_ != 0) {
    Sample missed = blank_;
    missed.round = tick.first_missed();
    missed.ticks = tick.missed + 1 - rounds;
    missed.weight_ns = weight_ns_ / rounds * missed.ticks;
    missed.state = SampleState::kParked;
    sampling_.recorder.record(missed, {.drop = DropReason::kMissedTick}, {});
  }
  return true;
}

void TaskRound::look_one_last_time(Cycles stamp, Clock::time_point now) {
  gather_changes({next_round_, 0, now});
  last_round_ = true;
  blank_ = {.cycles = stamp, .round = next_round_, .worker = {}};
  age_ms_ = milliseconds_of(now - watched_since_);
  visit_all(1);  // The least that the format can say.
}

// Looks take longer where there is a task to walk, so the later ones would tend to come just after
// a burst of tasks has ended. Who counts for this round is therefore settled first, and quickly.
void TaskRound::take_census() {
  // Some microseconds' worth. Beyond it, a round is long enough to meet bursts fairly.
  constexpr std::size_t kMost = 512;
  if (unsettled_.size() > kMost) return;
  census_.assign(unsettled_.begin(), unsettled_.end());
  for (const std::uint32_t slot : census_) __builtin_prefetch(&task_table.at(slot).state_word);
  for (const std::uint32_t slot : census_) {
    const TaskState state = task_table.at(slot).load(std::memory_order_relaxed).state();
    slots_[slot].is_counted = 1;
    slots_[slot].was_resting = state != TaskState::kFree && state != TaskState::kRunning ? 1 : 0;
  }
}

void TaskRound::close_all() {
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].open != 0) unsettle(slot, next_round_);
  }
}

Clock::duration TaskRound::allowance(const Tick& tick) {
  const Settings& settings = sampling_.settings;
  const auto earned =
      (tick.time - std::exchange(credited_until_, tick.time)) * settings.task_budget;
  credit_ = std::clamp(credit_ + std::chrono::duration_cast<Clock::duration>(earned),
                       -most_credit(settings), most_credit(settings));
  // The next tick must not be missed for this.
  const auto room = settings.period() * std::clamp(settings.task_budget, 0.5, 0.9);
  return std::clamp(credit_, Clock::duration{}, std::chrono::duration_cast<Clock::duration>(room));
}

void TaskRound::gather_changes(const Tick& tick) {
  batch_.clear();
  task_table.take_changes(batch_);
  for (auto slot = static_cast<std::uint32_t>(slots_.size()), size = task_table.size(); slot < size;
       ++slot) {
    slots_.push_back({.unsettled = 1});
    unsettled_.push_back(slot);
  }
  // A change is reported once, so whoever takes it tells the other recordings.
  for (TaskRound* round : all_rounds) {
    if (round == nullptr) continue;
    for (const std::uint32_t slot : batch_) {
      if (slot < round->slots_.size()) round->unsettle(slot, round->next_round_);
    }
  }
  confirm_watches(tick.first_missed());
  audit_found_tasks(tick.first_missed());
}

// See TaskTable for why a watch can miss a change as it begins.
void TaskRound::confirm_watches(Round from) {
  for (const Watched& watched : unconfirmed_) {
    const Task& task = task_table.at(watched.slot);
    if (task.load(std::memory_order_relaxed) != watched.word ||
        (watched.unready && task.ready.get())) {
      unsettle(watched.slot, from);
    }
  }
  unconfirmed_.clear();
}

void TaskRound::unsettle(std::uint32_t slot, Round from) {
  Slot& state = slots_[slot];
  if (state.open != 0) sampling_.recorder.writer().close(TaskId{state.task}, from);
  if (state.unsettled == 0) unsettled_.push_back(slot);
  state.open = 0;
  state.unsettled = 1;
  state.free_looks = 0;
}

// A raw context's stack can be freed with no word, so a few are checked in each round.
void TaskRound::audit_found_tasks(Round from) {
  if (!any_task_found.get()) return;
  int reads = 2;  // Each is a system call, which a round with no changes would not otherwise make.
  constexpr std::size_t kMostSlots = 16;  // Bounds the search where few tasks are of that kind.
  for (std::size_t left = std::min(slots_.size(), kMostSlots); left > 0 && reads > 0; --left) {
    audit_cursor_ = static_cast<std::uint32_t>((audit_cursor_ + 1) % slots_.size());
    const Task& task = task_table.at(audit_cursor_);
    if (slots_[audit_cursor_].open == 0 || !task.found()) continue;
    if (task.origin.get() == Origin::kFoundManaged && !adapters_stood_down.get()) continue;
    --reads;
    if (has_lost_its_stack(task)) unsettle(audit_cursor_, from);
  }
}

void TaskRound::visit_oldest(Clock::time_point deadline, std::uint64_t weight_ns) {
  // One batch whatever the budget: that is what bounds the time until any given task is seen.
  std::size_t count = kFewestDrawn;
  do {
    const auto end =
        unsettled_.begin() + static_cast<std::ptrdiff_t>(std::min(count, unsettled_.size()));
    batch_.assign(unsettled_.begin(), end);
    unsettled_.erase(unsettled_.begin(), end);
    visit_batch(weight_ns);
    count = kBatch;
  } while (!unsettled_.empty() && Clock::now() < deadline);
}

void TaskRound::visit_all(std::uint64_t weight_ns) {
  put_off_.emplace();
  visit_oldest(Clock::time_point::max(), weight_ns);
  const std::vector<std::uint32_t> waiters = *std::exchange(put_off_, std::nullopt);
  if (waiters.empty()) return;
  unsettled_.assign(waiters.begin(), waiters.end());
  for (const std::uint32_t slot : locks_.check(true)) unsettle(slot, blank_.round);
  visit_oldest(Clock::time_point::max(), weight_ns);
}

void TaskRound::visit_at_random(std::size_t count, std::uint64_t weight_ns) {
  const std::size_t population = unsettled_.size();
  count = std::min(count, population);
  batch_.clear();
  while (batch_.size() < count) {
    std::uniform_int_distribution<std::size_t> any(0, unsettled_.size() - 1);
    // The newest takes the place of the one drawn, so nobody moves further from the front.
    batch_.push_back(std::exchange(unsettled_[any(sampling_.random)], unsettled_.back()));
    unsettled_.pop_back();
  }
  if (count != 0) visit_batch(weight_ns * population / count);
}

void TaskRound::visit_batch(std::uint64_t weight_ns) {
  // About as many stacks as a core can prefetch, and enough to share the cost of a system call.
  constexpr std::size_t kCopiedTogether = 16;
  for (const std::uint32_t slot : batch_) {
    __builtin_prefetch(&task_table.at(slot).state_word);
    __builtin_prefetch(&task_table.at(slot).name);
  }
  for (std::size_t first = 0; first < batch_.size(); first += kCopiedTogether) {
    const std::size_t count = std::min(kCopiedTogether, batch_.size() - first);
    std::array<const Task*, kCopiedTogether> tasks{};
    for (std::size_t i = 0; i < count; ++i) tasks[i] = &task_table.at(batch_[first + i]);
    copies_.take(std::span(tasks).first(count));
    for (std::size_t i = 0; i < count; ++i) visit(batch_[first + i], copies_[i], weight_ns);
  }
}

void TaskRound::visit(std::uint32_t slot, const StackCopies::Copy& copy, std::uint64_t weight_ns) {
  using Outcome = TaskLook::Outcome;
  ++visits_;
  Slot& state = slots_[slot];
  const bool was_resting = state.is_counted != 0 && state.was_resting != 0;
  const bool is_late = state.is_counted != 0 && !was_resting;
  if (is_late && copy.word.state() != TaskState::kFree) return revisit_.push_back(slot);
  const TaskLook look = look_at_task(task_table.at(slot), copy, was_resting, sampling_);
  // It has just begun, and the watch that the look has set does no harm.
  if (is_late && look.outcome != Outcome::kGone) return revisit_.push_back(slot);
  LockWatch::Seen lock;
  if (look.outcome == Outcome::kSettled && look.state == SampleState::kParked &&
      look.capture.task.origin >= Origin::kThread && look.wait_reason == nullptr &&
      any_task_found.get()) {
    lock =
        locks_.look_at(slot, look.word, std::span(sampling_.frames).first(look.capture.walk.depth),
                       copy.word == look.word ? copy.memory : own_memory());
    if (lock.is_new && put_off_) return put_off_->push_back(slot);
  }
  // A slot that was watched when a round began is not looked at in it, so a task that begins there
  // meanwhile is missed, while one that ends is gone all the same. To be fair to short tasks, a
  // slot is watched only once it has stayed free for a while.
  constexpr unsigned kFreeLooks = 8;
  const bool is_free = look.outcome == Outcome::kGone;
  state.free_looks = is_free ? (state.free_looks + 1U) & 15U : 0;
  if (look.outcome == Outcome::kRunning || look.outcome == Outcome::kMoved ||
      (is_free && state.free_looks < kFreeLooks)) {
    revisit_.push_back(slot);
  } else {
    state.unsettled = 0;
    const bool unready = look.outcome == Outcome::kSettled && look.state == SampleState::kParked;
    if (!last_round_) unconfirmed_.push_back({look.word, slot, unready});
  }
  if (look.outcome == Outcome::kRunning || look.outcome == Outcome::kGone) return;

  Sample sample = blank_;
  // One period need not be written.
  if (std::chrono::nanoseconds(weight_ns) != sampling_.settings.period())
    sample.weight_ns = weight_ns;
  sample.state = look.state;
  sample.end = look.end;
  const bool described = TaskId{state.task} == look.capture.task.id && !look.capture.task.renamed &&
                         sampling_.recorder.epoch() == 0;
  if (look.outcome == Outcome::kSettled) {
    sample.open = true;
    sample.stale_sticky = look.stale_sticky;
    sample.wait = look.wait_reason != nullptr
                      ? sampling_.recorder.wait_id(look.wait_reason, look.wait_object, look.holder)
                      : sampling_.recorder.wait_id(lock.wait);
    sample.rested_ms = std::min(age_ms_, task_table.coarse_time() - look.resting_since);
    state.task = static_cast<std::uint64_t>(look.capture.task.id) & (~std::uint64_t{0} >> 8);
    state.open = 1;
  }
  weight_ns_ += weight_ns;
  const StackId stack =
      sampling_.recorder.record(sample, look.capture, sampling_.frames, described).stack;
  if (look.suspicion && look.state == SampleState::kParked) {
    sampling_.recorder.note_suspect(stack, look.suspicion->returns_to, look.suspicion->entry);
  }
}

std::size_t TaskRound::memory_bytes() const {
  return slots_.size() * sizeof(Slot) +
         (unsettled_.size() + batch_.capacity()) * sizeof(std::uint32_t);
}

}  // namespace fiberscope
