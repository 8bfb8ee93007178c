#include "progress.hpp"

#include <unistd.h>

#include <cstdlib>

#include "analysis/text.hpp"

namespace fiberscope {

using namespace std::chrono_literals;

Progress::Progress() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) {
    return;
  }
  thread_ = std::thread([this] { show_until_ended(); });
}

void Progress::begin(const std::string& step) {
  const std::lock_guard lock(mutex_);
  step_ = step;
}

std::string Progress::step() {
  const std::lock_guard lock(mutex_);
  return step_;
}

void Progress::end() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ending_.notify_one();
  thread_.join();
}

void Progress::show_until_ended() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  bool shown = false;
  while (!ending_.wait_for(lock, shown ? 100ms : 500ms, [this] { return ended_; })) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    const std::string line =
        fmt::format("fiberscope: {:.1f} s, {}", spent.count(), printable(step_));
    // A line that wrapped could not be wiped.
    std::fprintf(stderr, "\r%s\x1b[K", fit(line, Output(stderr).room_after(1)).c_str());
    shown = true;
  }
  if (shown) std::fputs("\r\x1b[K", stderr);
}

}  // namespace fiberscope
