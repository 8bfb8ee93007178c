#include "signals/guest.hpp"

#include <unistd.h>

#include <utility>

#include "signals/handler.hpp"
#include "signals/profiler.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;
using control::Kind;

constexpr auto kLongestSilence = 5s;
constexpr auto kBetweenLooks = 2ms;
// Room for a snapshot of three million tasks. A client that is further behind loses samples.
constexpr std::size_t kMostUnsent = std::size_t{64} << 20;

}  // namespace

Guest::~Guest() { close(socket_); }

std::optional<Clock::time_point> Guest::work(std::optional<std::size_t> free_seat) {
  const Clock::time_point now = Clock::now();
  if (now >= next_look_) {
    next_look_ = now + kBetweenLooks;
    if (!asked_) read_request(free_seat);
    if (run_ && (Clock::now() >= end_ || wants_to_stop())) conclude();
    if (!send_some()) return std::nullopt;
    const bool all_sent = unsent_.empty();
    if (asked_ && all_sent) last_progress_ = now;
    if ((asked_ && all_sent && !run_) || now - last_progress_ > kLongestSilence)
      return std::nullopt;
  }
  return run_ ? std::min(next_look_, run_->do_duties()) : next_look_;
}

void Guest::read_request(std::optional<std::size_t> free_seat) {
  std::array<char, 4096> block;
  const ssize_t count = recv(socket_, block.data(), block.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count > 0) received_.append(block.data(), static_cast<std::size_t>(count));
  if (count <= 0 || !control::may_be_frame(received_) ||
      received_.size() > control::Request::kMostBytes) {
    return refuse("that is no request");
  }
  const auto frame = control::first_frame(received_);
  if (!frame) return;
  if (frame->kind != Kind::kRequest) return obey(frame->kind);
  if (!free_seat) return refuse("it is making as many recordings as it can");
  asked_ = true;
  try {
    request_ = control::Request::decode(frame->payload);
    if (handler::signal_number() == 0) handler::install(request_.settings.signal);
    seat_ = *free_seat;
    run_ = std::make_unique<Run>(request_.settings, static_cast<Sink&>(*this), listener_, seat_);
    end_ = Clock::now() + request_.duration;
  } catch (const UserError& error) {
    refuse(error.what());
  }
}

void Guest::obey(Kind command) try {
  constexpr std::size_t kPiece = std::size_t{128} << 10;
  asked_ = true;
  if (command == Kind::kSnapshot) {
    const std::string bytes = Profiler::current().snapshot(true);
    for (std::size_t at = 0; at < bytes.size(); at += kPiece)
      queue(Kind::kData, std::string_view(bytes).substr(at, kPiece));
  } else if (command == Kind::kPause || command == Kind::kResume) {
    Profiler::current().set_paused(command == Kind::kPause);
  } else {
    return refuse("that is no request");
  }
  queue(Kind::kDone, {});
} catch (const UserError& error) {
  refuse(error.what());
}

bool Guest::wants_to_stop() const {
  char byte = 0;
  return recv(socket_, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

void Guest::refuse(std::string_view why) {
  asked_ = true;
  queue(Kind::kError, why);
}

void Guest::conclude() {
  if (const std::unique_ptr<Run> run = std::move(run_)) run->finish();
  if (!header_.empty()) queue(Kind::kHeader, std::exchange(header_, {}));
  last_progress_ = Clock::now();
  send_some();
}

void Guest::queue(Kind kind, std::string_view payload) {
  unsent_bytes_ += unsent_.emplace_back(control::encode_frame(kind, payload)).size();
}

// False if the client has gone.
bool Guest::send_some() {
  // Bounded, since a quick client could otherwise keep the listener here.
  for (int frames = 0; frames < 4 && !unsent_.empty(); ++frames) {
    std::string& frame = unsent_.front();
    const ssize_t count = send(socket_, frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    last_progress_ = Clock::now();
    unsent_bytes_ -= static_cast<std::size_t>(count);
    if (frame.erase(0, static_cast<std::size_t>(count)).empty()) unsent_.pop_front();
  }
  return true;
}

int Guest::append(std::string_view bytes) {
  if (unsent_bytes_ + bytes.size() > kMostUnsent) return ENOBUFS;
  queue(Kind::kData, bytes);
  return 0;
}

void Guest::overwrite_start(std::string_view bytes) {
  // It also tells the client that the process is still there.
  header_ = bytes;
  if (unsent_.empty()) queue(Kind::kHeader, bytes);
}

}  // namespace fiberscope
