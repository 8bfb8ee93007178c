#include "serving.hpp"

#include <algorithm>
#include <utility>

#include "c_errors.hpp"
#include "control/server.hpp"
#include "profiler.hpp"
#include "signals/handler.hpp"
#include "signals/run.hpp"

namespace fiberscope {
namespace {

// A run that holds one of the recording slots for as long as it exists.
class ClientRun final : public control::ActiveRecording {
 public:
  ClientRun(const Settings& settings, Sink& sink, const Listener& listener, std::size_t slot,
            bool& slot_is_taken)
      : run_(settings, sink, listener, slot), slot_is_taken_(slot_is_taken) {
    slot_is_taken_ = true;
  }
  ClientRun(const ClientRun&) = delete;
  ClientRun& operator=(const ClientRun&) = delete;
  ~ClientRun() override { slot_is_taken_ = false; }

  Clock::time_point work() override { return run_.work(); }
  void finish() override { run_.finish(); }

 private:
  Run run_;
  bool& slot_is_taken_;
};

// Runs the control server on the listener's thread, and does what its clients ask.
class ControlJob final : ListenerJob, public control::Service {
 public:
  ControlJob() {
    listener_->call([&] {
      server_.emplace(*this, listener_->has_own_descriptors());
      listener_->add(*this);
    });
  }
  ControlJob(const ControlJob&) = delete;
  ControlJob& operator=(const ControlJob&) = delete;
  ~ControlJob() {
    listener_->call([&] {
      server_.reset();
      listener_->remove(*this);
    });
  }

 private:
  Clock::time_point work() noexcept override { return server_->work(); }
  void conclude() noexcept override { server_->conclude(); }

  std::unique_ptr<control::ActiveRecording> start_recording(const Settings& settings,
                                                            Sink& sink) override {
    auto* const free = std::ranges::find(taken_slots_, false);
    if (free == taken_slots_.end()) throw UserError("it is making as many recordings as it can");
    if (handler::signal_number() == 0) handler::install(settings.signal);
    const auto slot = static_cast<std::size_t>(free - taken_slots_.begin());
    return std::make_unique<ClientRun>(settings, sink, *listener_, slot, *free);
  }
  std::string snapshot() override { return Profiler::current().snapshot(true); }
  void set_paused(bool paused) override { Profiler::current().set_paused(paused); }

  std::shared_ptr<Listener> listener_ = Listener::shared();
  std::array<bool, kMaxConcurrentRecordings> taken_slots_{true};  // The first is the Profiler's.
  std::optional<control::Server> server_;
};

constinit std::mutex serving_mutex;
constinit ControlJob* control_job = nullptr;

}  // namespace

void start_serving() {
  const std::lock_guard lock(serving_mutex);
  if (control_job == nullptr) control_job = new ControlJob;
}

void stop_serving() noexcept {
  const std::lock_guard lock(serving_mutex);
  delete std::exchange(control_job, nullptr);
}

void reset_serving_after_fork() noexcept {
  new (&serving_mutex) std::mutex;
  control_job = nullptr;
}

}  // namespace fiberscope

fiberscope_status fiberscope_serve() {
  return fiberscope::guarded(FIBERSCOPE_FAILED, fiberscope::start_serving);
}
