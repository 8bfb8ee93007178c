#include "control/client.hpp"

#include <unistd.h>

#include <array>
#include <cassert>

namespace fiberscope::control {
namespace {

// A client that neither asks nor reads for this long is dropped.
constexpr std::chrono::seconds kLongestStandstill{5};
// At a socket buffer for each poll, this carries about 100 MB a second.
constexpr std::chrono::milliseconds kBetweenPolls{2};
// A stream never ends, so while it has nothing to send it costs fewer wake-ups than its ticks do.
constexpr std::chrono::milliseconds kBetweenIdlePolls{25};

}  // namespace

Client::~Client() { close(socket_); }

std::optional<TimePoint> Client::work() {
  const TimePoint now = TimePoint::clock::now();
  if (now >= next_poll_) {
    next_poll_ = now + kBetweenPolls;
    if (state_ == State::kReadingRequest) read_request();
    if (state_ == State::kRecording && (TimePoint::clock::now() >= end_ || wants_to_stop())) {
      conclude();
    }
    if (!send_some() || (state_ == State::kSendingRest && outbox_.empty())) return std::nullopt;
    if (has_asked() && outbox_.empty()) last_progress_ = now;
    if (now - last_progress_ > kLongestStandstill) return std::nullopt;
  }
  assert((state_ == State::kRecording) == (recording_ != nullptr));
  if (!recording_) return next_poll_;
  const TimePoint due = recording_->work();
  // The next tick's wake-up will do for the poll, if there is one soon.
  const bool is_idle = outbox_.is_stream() && outbox_.empty();
  return std::min(due, is_idle ? now + kBetweenIdlePolls : next_poll_);
}

void Client::read_request() try {
  std::array<char, 4096> block{};
  const ssize_t count = recv(socket_, block.data(), block.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count > 0) received_.append(block.data(), static_cast<std::size_t>(count));
  if (count <= 0 || !may_be_frame(received_) || received_.size() > Request::kMostBytes) {
    // Every command first connects and hangs up, to see who listens. That must not throw: an
    // exception comes from the program's malloc, whose lock may be held for ever.
    return refuse(kNoRequest);
  }
  if (const auto frame = first_frame(received_)) handle_request(*frame);
} catch (const UserError& error) {
  refuse(error.what());
}

void Client::refuse(std::string_view reason) {
  outbox_.queue(Kind::kError, reason);
  state_ = State::kSendingRest;
}

void Client::handle_request(const Frame& frame) {
  if (frame.kind == Kind::kRequest || frame.kind == Kind::kStream) {
    if (frame.kind == Kind::kStream) outbox_.begin_stream();
    request_ = Request::decode(frame.payload);
    recording_ = service_.start_recording(request_.settings, outbox_);
    end_ = TimePoint::clock::now() + request_.duration;
    state_ = State::kRecording;
    return;
  }
  if (frame.kind == Kind::kSnapshot) {
    // A frame that is partly sent is moved up in memory, so none should be large.
    constexpr std::size_t kPiece = std::size_t{128} << 10;
    const std::string bytes = service_.snapshot();
    for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
      outbox_.queue(Kind::kData, std::string_view(bytes).substr(at, kPiece));
    }
  } else if (frame.kind == Kind::kPause || frame.kind == Kind::kResume) {
    service_.set_paused(frame.kind == Kind::kPause);
  } else {
    throw UserError(kNoRequest);
  }
  outbox_.queue(Kind::kDone, {});
  state_ = State::kSendingRest;
}

// It has shut down its sending side, sent something that asks for no cut, or gone.
bool Client::wants_to_stop() {
  Kind byte{};
  const ssize_t count = recv(socket_, &byte, 1, MSG_DONTWAIT);
  if (count != 1 || byte != Kind::kCut || !outbox_.is_stream())
    return count >= 0 || errno != EAGAIN;
  outbox_.request_cut();
  return false;
}

void Client::conclude() {
  state_ = State::kSendingRest;
  if (const auto recording = std::move(recording_)) recording->finish();
  outbox_.queue_last_header();
  last_progress_ = TimePoint::clock::now();
  send_some();
}

// False if the client has gone.
bool Client::send_some() {
  const Outbox::Progress progress = outbox_.send_some(socket_);
  if (progress == Outbox::Progress::kSome) last_progress_ = TimePoint::clock::now();
  return progress != Outbox::Progress::kClientGone;
}

}  // namespace fiberscope::control
