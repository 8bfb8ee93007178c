#include "sample_callback.hpp"

#include <sys/prctl.h>

#include <thread>
#include <utility>

#include "signals/listener_thread.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool calling_back = false;

}  // namespace

SampleCallback::SampleCallback(Function function) : function_(std::move(function)) {
  sem_init(&doorbell_, 0, 0);
  thread_ = start_own_thread(
      [](void* self) -> void* {
        static_cast<SampleCallback*>(self)->main();
        return nullptr;
      },
      this);
}

SampleCallback::~SampleCallback() {
  stopping_.store(true);
  sem_post(&doorbell_);
  join_own_thread(thread_);
  sem_destroy(&doorbell_);
}

bool SampleCallback::is_its_thread() noexcept { return calling_back; }

void SampleCallback::main() noexcept {
  calling_back = true;
  prctl(PR_SET_NAME, "fiberscope-call");
  for (std::uint64_t next = 0; !stopping_.load();) {
    if (next == offered_.load()) {
      sem_wait(&doorbell_);
      continue;
    }
    ShownSample& shown = *queue_[next % queue_.size()];
    try {
      shown.failed = !function_(shown);
    } catch (...) {
      shown.failed = true;
    }
    shown_.store(++next);
  }
}

void SampleCallback::offer(const std::function<ShownSample()>& make) {
  const std::uint64_t offered = offered_.load();
  if (offered - collected_ == queue_.size()) return static_cast<void>(++missed_);
  queue_[offered % queue_.size()] = std::make_unique<ShownSample>(make());
  offered_.store(offered + 1);
}

void SampleCallback::collect(const OnFailure& failed) {
  const std::uint64_t offered = offered_.load();
  if (std::exchange(announced_, offered) != offered) sem_post(&doorbell_);
  for (const std::uint64_t shown = shown_.load(); collected_ < shown;) {
    const auto done = std::move(queue_[collected_++ % queue_.size()]);
    if (done->failed) failed(done->sample);
  }
}

void SampleCallback::finish(const OnFailure& failed) {
  const Clock::time_point deadline = Clock::now() + 1s;
  for (collect(failed); collected_ != offered_.load() && Clock::now() < deadline; collect(failed)) {
    std::this_thread::sleep_for(200us);
  }
  stopping_.store(true);
  missed_ += offered_.load() - collected_;
}

}  // namespace fiberscope
