#include "control/ask.hpp"

#include "control/connection.hpp"

namespace fiberscope::control {
namespace {

std::string receive(Connection& connection, const std::function<bool()>& enough) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // A process sends something ten times a second, but walks a million tasks in one go.
  constexpr auto kLongestSilence = 10s;
  std::string recording;
  for (Clock::time_point heard = Clock::now();;) {
    if (enough && enough()) connection.stop_sending();
    if (const auto frame = connection.next_frame(100ms)) {
      if (frame->kind == Kind::kDone) return recording;
      connection.take(*frame, recording);
      heard = Clock::now();
    } else if (connection.has_hung_up() || Clock::now() - heard >= kLongestSilence) {
      if (!recording.empty()) return recording;
      connection.fail(connection.has_hung_up() ? "hung up without an answer"
                                               : "does not answer; it may be stopped");
    }
  }
}

}  // namespace

bool is_listening(pid_t pid) { return !Connection(pid).found_nobody(); }

std::string ask(pid_t pid, const Request& request, const std::function<bool()>& enough) {
  Connection connection(pid);
  connection.send_request(Kind::kRequest, request.encode());
  return receive(connection, enough);
}

std::string command(pid_t pid, Kind kind) {
  Connection connection(pid);
  connection.send_request(kind, {});
  return receive(connection, nullptr);
}

}  // namespace fiberscope::control
