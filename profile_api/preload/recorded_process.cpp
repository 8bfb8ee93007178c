#include "recorded_process.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "../listener_claim.hpp"
#include "../profiler.hpp"
#include "../serving.hpp"
#include "base/errno_guard.hpp"
#include "signals/blanket_mask.hpp"

namespace fiberscope::recorded_process {
namespace {

using namespace std::chrono_literals;

struct Recorded {
  Recorded(const Settings& settings, const std::string& path)
      : sink(make_sink(settings, path)), profiler(settings, *sink, path) {}

  ListenerClaim claim{ListenerClaim::Holder::kRecord};
  std::unique_ptr<Sink> sink;
  Profiler profiler;
};

struct Started {
  const std::shared_ptr<Listener> listener = Listener::shared();
  std::optional<Recorded> recorded;
};

// Neither is freed at exit: other threads may be exiting too.
const RecordRequest* request = nullptr;
std::atomic<Started*> started;

void start() {
  auto made = std::make_unique<Started>();
  if (request->sample) {
    Settings settings = request->settings;
    std::string path = request->path;
    if (getpid() != request->first_pid) {
      path += "." + std::to_string(getpid());
      // A shell script starts many programs that are not worth a file.
      settings.first_flush = 100ms;
    }
    made->recorded.emplace(settings, path);
    blanket_mask::enable(settings.signal);
    blanket_mask::adopt_inherited();
  }
  started.store(made.release());
  try {
    start_serving();
  } catch (const UserError&) {
    // A recording is worth having without the socket.
    if (!request->sample) throw;
  }
}

// A child of vfork or of a bare clone sees its parent's.
Started* own() noexcept {
  Started* found = started.load();
  return found != nullptr && found->listener->is_of_this_process() ? found : nullptr;
}

}  // namespace

void begin() noexcept {
  const ErrnoGuard errno_guard;
  const char* text = secure_getenv(RecordRequest::kVariable);
  if (text == nullptr) return;
  try {
    request = new RecordRequest(RecordRequest::decode(text));
    start();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fiberscope: not profiling process %d: %s%s\n", getpid(),
                 request == nullptr ? "FIBERSCOPE_RECORD: " : "", error.what());
  }
}

void begin_again() noexcept {
  const ErrnoGuard errno_guard;
  try {
    if (request != nullptr && own() == nullptr) start();
  } catch (const std::exception&) {
    // There is nowhere to say so: by now, standard error may be any file of the program's.
  }
}

void end(std::chrono::seconds limit) noexcept {
  const ErrnoGuard errno_guard;
  Started* process = own();
  if (process != nullptr && process->recorded) process->recorded->profiler.stop_within(limit);
}

void end_and_join() noexcept {
  const ErrnoGuard errno_guard;
  if (own() == nullptr) return;
  delete started.exchange(nullptr);
  stop_serving();
}

void on_listener(const std::function<void()>& command) noexcept {
  if (Started* process = own()) process->listener->call(command);
}

}  // namespace fiberscope::recorded_process
