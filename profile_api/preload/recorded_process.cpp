#include "recorded_process.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "../listener_claim.hpp"
#include "scheduler_hooks/errno_guard.hpp"
#include "signals/listener.hpp"

namespace fiberscope::recorded_process {
namespace {

using namespace std::chrono_literals;

struct Recorded {
  Recorded(const Settings& settings, std::string path)
      : sink(std::move(path)), listener(settings, sink) {}

  const pid_t pid = getpid();
  ListenerClaim claim{ListenerClaim::Holder::kRecord};
  FileSink sink;
  Listener listener;
};

// Neither is freed at the end: other threads may be exiting too.
const RecordRequest* request = nullptr;
std::atomic<Recorded*> recorded;

void start() {
  Settings settings = request->settings;
  std::string path = request->path;
  if (getpid() != request->first_pid) {
    path += "." + std::to_string(getpid());
    // A shell script starts many programs that are not worth a file.
    settings.first_flush = 100ms;
  }
  recorded.store(new Recorded(settings, std::move(path)));
}

void start_quietly() noexcept {
  const ErrnoGuard errno_guard;
  try {
    start();
  } catch (const std::exception&) {
    // There is nowhere to say so: by now, standard error may be any file of the program's.
    recorded.store(nullptr);
  }
}

// A child of vfork or of a bare clone sees its parent's.
Listener* own_listener() noexcept {
  Recorded* own = recorded.load();
  return own != nullptr && own->pid == getpid() ? &own->listener : nullptr;
}

}  // namespace

void begin() noexcept {
  const ErrnoGuard errno_guard;
  const char* text = secure_getenv(RecordRequest::kVariable);
  if (text == nullptr) return;
  try {
    request = new RecordRequest(RecordRequest::decode(text));
    start();
    pthread_atfork(nullptr, nullptr, start_quietly);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fiberscope: not recording process %d: %s%s\n", getpid(),
                 request == nullptr ? "FIBERSCOPE_RECORD: " : "", error.what());
  }
}

void end(std::chrono::seconds limit) noexcept {
  const ErrnoGuard errno_guard;
  if (Listener* listener = own_listener()) listener->stop_within(limit);
}

void end_and_join() noexcept {
  const ErrnoGuard errno_guard;
  if (Listener* listener = own_listener()) listener->stop();
}

void begin_again() noexcept {
  if (own_listener() == nullptr) return;
  delete recorded.exchange(nullptr);
  start_quietly();
}

}  // namespace fiberscope::recorded_process
