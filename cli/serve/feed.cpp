#include "feed.hpp"

#include <fmt/format.h>

#include "base/proc_files.hpp"

namespace fiberscope {
namespace {

bool has_allocator_library(pid_t pid) {
  return read_process_file(pid, "maps").find("/libfiberscope-alloc.") != std::string::npos;
}

}  // namespace

Feed::Feed(ProcessKey process, const Plan& plan, bool is_outside)
    : process_(process), plan_(plan), is_outside_(is_outside), thread_(&Feed::run, this) {}

std::string Feed::trouble() {
  const std::lock_guard lock(trouble_mutex_);
  return trouble_.empty()
             ? fmt::format("process {} does not answer; it may be stopped, or still starting",
                           process_.pid)
             : trouble_;
}

inspect::Inspection Feed::moment() {
  const LiveTarget target = find_target(process_.pid);
  if (target.answers) return take_moment(target);
  if (!is_outside_) throw UserError(trouble());
  ++moments_waiting_;
  const std::lock_guard lock(tracing_);
  --moments_waiting_;
  return take_moment(target);
}

void Feed::begin() {
  began_.store(plan_.latest_cut->load());
  is_recording_.store(true);
  const std::lock_guard lock(trouble_mutex_);
  trouble_.clear();
}

void Feed::deliver(inspect::Inspection taken, CutNumber ended) {
  plan_.deliver({process_, began_.load(), ended, std::move(taken)});
  began_.store(ended);
}

void Feed::follow(control::Stream& stream) {
  // The way to its files, while it can still be asked for.
  inspect::Inspection place = answer_of(process_.pid, {});
  begin();
  for (CutNumber asked = began_.load(); !stream.has_ended();) {
    if (const CutNumber latest = plan_.latest_cut->load();
        asked == began_.load() && latest != asked) {
      stream.cut();
      asked = latest;
    }
    if (auto part = stream.next_part(std::chrono::milliseconds(40))) {
      inspect::Inspection taken = place;
      taken.recording = std::move(*part);
      deliver(std::move(taken), asked);
    }
  }
}

// For a process that has no stream to give. The time between two recordings is lost.
void Feed::chain_recordings(LiveTarget target) {
  LiveRecorder recorder(target);
  control::Request request{plan_.settings, std::chrono::nanoseconds::max()};
  // None of them would know what was live before it.
  request.settings.alloc_interval = 0;
  begin();
  while (!recorder.has_ended() && control::is_listening(target.pid) == target.answers) {
    while (moments_waiting_.load() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard lock(tracing_);
    inspect::Inspection taken = recorder.record(request, [&] {
      return plan_.latest_cut->load() != began_.load() || moments_waiting_.load() != 0;
    });
    deliver(std::move(taken), plan_.latest_cut->load());
  }
}

// A process answers anew after an exec.
void Feed::run() {
  using namespace std::chrono_literals;
  for (auto rest = 5ms; process_.is_alive(); rest = std::min(2 * rest, 500ms)) {
    try {
      Settings settings = plan_.settings;
      if (has_allocator_library(process_.pid)) settings.alloc_interval = kUsualAllocInterval;
      if (!control::is_listening(process_.pid)) {
        if (is_outside_) chain_recordings({process_.pid, false});
      } else if (const auto stream = control::Stream::open(process_.pid, settings)) {
        samples_allocations_.store(settings.alloc_interval != 0);
        follow(*stream);
        rest = 5ms;
      } else {
        chain_recordings({process_.pid, true});
      }
    } catch (const std::exception& error) {
      const std::lock_guard lock(trouble_mutex_);
      trouble_ = error.what();
    }
    is_recording_.store(false);
    std::this_thread::sleep_for(rest);
  }
  has_ended_.store(true);
}

}  // namespace fiberscope
