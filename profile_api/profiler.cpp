#include "profiler.hpp"

#include <unistd.h>

#include <utility>

#include "collector/allocation_sampler.hpp"
#include "signals/handler.hpp"
#include "signals/run.hpp"

namespace fiberscope {

using namespace std::chrono_literals;

namespace {

// A forked child is left with its parent's.
Profiler* recording_now = nullptr;

}  // namespace

Profiler::Profiler(Settings settings, Sink& sink, const std::string& path, SampleObserver* observer)
    : pid_(getpid()),
      settings_(std::move(settings)),
      sink_(sink),
      stall_files_(path, DatedFiles::kStall, settings_.keep_files) {
  sem_init(&ending_, 0, 0);
  listener_->call([&] {
    handler::install(settings_.signal);
    auto run = std::make_unique<Run>(settings_, sink_, *listener_, 0, observer);
    listener_->add(*this);
    run_ = std::move(run);
    recording_now = this;
  });
}

Profiler& Profiler::current() {
  if (recording_now == nullptr || recording_now->pid_ != getpid()) {
    throw UserError(
        "it keeps no recording of its own. Start it with `fiberscope record --ring SIZE`, or use "
        "`record --pid`");
  }
  return *recording_now;
}

Profiler::~Profiler() {
  leave_listener();
  sem_destroy(&ending_);
}

void Profiler::leave_listener() {
  if (std::exchange(left_, true)) return;
  listener_->call([&] {
    conclude();
    listener_->remove(*this);
  });
}

// It fails when memory runs out, in practice. The profile ends there, and the program goes on.
template <typename Step>
void Profiler::attempt(Step step) noexcept {
  try {
    if (run_) step();
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(failure_.data(), failure_.size() - 1);
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) run_->give_up(ENOMEM);
    end();
  }
}

void Profiler::end() noexcept {
  if (!run_) return;
  recording_now = nullptr;
  run_.reset();
  sink_.finish();
  ended_.store(true);
  sem_post(&ending_);
}

Clock::time_point Profiler::work() noexcept {
  if (stopping_.load()) conclude();
  Clock::time_point due = Clock::time_point::max();
  attempt([&] {
    due = run_->work();
    save_if_stalled();
  });
  return due;
}

void Profiler::conclude() noexcept {
  attempt([&] { run_->finish(); });
  end();
}

void Profiler::set_threads(ThreadMask threads) {
  listener_->call([&] {
    settings_.threads = std::move(threads);
    attempt([&] { run_->apply_settings(); });
  });
}

void Profiler::set_alloc_interval(std::uint64_t bytes) {
  listener_->call([&] {
    if (bytes != 0) allocation_sampler::prepare();
    settings_.alloc_interval = bytes;
    attempt([&] { run_->apply_settings(); });
  });
}

void Profiler::set_paused(bool paused) {
  listener_->call([&] { attempt([&] { run_->set_paused(paused); }); });
}

std::string Profiler::snapshot(bool finished) {
  std::string bytes;
  listener_->call([&] {
    attempt([&] { run_->flush_for_snapshot(finished); });
    bytes = sink_.contents();
  });
  return bytes;
}

// A stall that comes too soon after the last waits for the next file, while the ring still has it.
void Profiler::save_if_stalled() {
  if (settings_.stall_ns == 0 || Clock::now() < next_stall_file_ || !run_->take_stall()) return;
  next_stall_file_ = Clock::now() + std::chrono::nanoseconds(settings_.snapshot_gap_ns);
  std::string name = stall_files_.next_name();
  try {
    replace_file(name, sink_.contents());
    stall_files_.add(std::move(name));
  } catch (const UserError&) {
    // There is nobody to tell, and the next may fare better.
  }
}

std::string Profiler::stop() {
  leave_listener();
  return failure_.data();
}

void Profiler::stop_within(std::chrono::seconds limit) noexcept {
  stopping_.store(true);
  Listener::wake();
  const Clock::time_point deadline = Clock::now() + limit;
  // In short steps, because the one post may go to another thread that is also exiting.
  while (!ended_.load() && Clock::now() < deadline) wait_for_post(ending_, Clock::now() + 10ms);
}

}  // namespace fiberscope
