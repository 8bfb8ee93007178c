#include "signals/profiler.hpp"

#include <utility>

#include "signals/handler.hpp"
#include "signals/run.hpp"

namespace fiberscope {

using namespace std::chrono_literals;

Profiler::Profiler(Settings settings, Sink& sink) : settings_(std::move(settings)), sink_(sink) {
  sem_init(&ending_, 0, 0);
  listener_->call([&] {
    handler::install(settings_.signal);
    auto run = std::make_unique<Run>(settings_, sink_, *listener_, 0);
    listener_->add(*this);
    run_ = std::move(run);
  });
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
    end();
  }
}

void Profiler::end() noexcept {
  if (!run_) return;
  run_.reset();
  sink_.finish();
  ended_.store(true);
  sem_post(&ending_);
}

Clock::time_point Profiler::work() noexcept {
  if (stopping_.load()) conclude();
  Clock::time_point due = Clock::time_point::max();
  attempt([&] { due = run_->do_duties(); });
  return due;
}

void Profiler::conclude() noexcept {
  attempt([&] { run_->finish(); });
  end();
}

void Profiler::set_threads(ThreadMask threads) {
  listener_->call([&] {
    settings_.threads = std::move(threads);
    attempt([&] { run_->mask_changed(); });
  });
}

void Profiler::inspect(const std::function<void()>& read) {
  listener_->call([&] {
    attempt([&] { run_->flush(); });
    read();
  });
}

std::string Profiler::stop() {
  leave_listener();
  return failure_.data();
}

void Profiler::stop_within(std::chrono::seconds limit) noexcept {
  stopping_.store(true);
  listener_->wake();
  const Clock::time_point deadline = Clock::now() + limit;
  // In short steps, because the one post may go to another thread that is also exiting.
  while (!ended_.load() && Clock::now() < deadline) wait_for_post(ending_, Clock::now() + 10ms);
}

}  // namespace fiberscope
