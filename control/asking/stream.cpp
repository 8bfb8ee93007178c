#include "control/stream.hpp"

#include <utility>

#include "recording/sinks/window.hpp"

namespace fiberscope::control {

std::unique_ptr<Stream> Stream::open(pid_t pid, const Settings& settings) {
  using namespace std::chrono_literals;
  auto stream = std::make_unique<Stream>(pid);
  Connection& connection = stream->connection_;
  connection.send_request(Kind::kStream,
                          Request{settings, std::chrono::nanoseconds::max()}.encode());
  const auto first = connection.next_frame(10s);
  if (!first) {
    connection.fail(connection.has_hung_up() ? "hung up without an answer"
                                             : "does not answer; it may be stopped");
  }
  if (first->kind == Kind::kError && first->payload == kNoRequest) return nullptr;
  connection.take(*first, stream->part_);
  return stream;
}

std::optional<std::string> Stream::next_part(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (const auto frame = connection_.next_frame(patience)) {
    connection_.take(*frame, part_);
    if (frame->kind == Kind::kCut) {
      return std::exchange(part_, part_.substr(0, kHeaderBytes) + carry_over(part_));
    }
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
  }
  if (!connection_.has_hung_up() || std::exchange(has_ended_, true)) return std::nullopt;
  return std::move(part_);
}

}  // namespace fiberscope::control
