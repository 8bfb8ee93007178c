// The server's conversation with one client, from its request to the last byte of the answer.
// It never waits for the client.
#pragma once

#include "control/outbox.hpp"
#include "control/service.hpp"

namespace fiberscope::control {

class Client {
 public:
  // It takes over the socket.
  Client(int socket, Service& service) : socket_(socket), service_(service) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Returns when it next has something to do, or nothing once it is over.
  std::optional<TimePoint> work();
  // Ends its recording, if it has one, and sends what can be sent at once.
  void conclude();
  [[nodiscard]] bool has_asked() const { return state_ != State::kReadingRequest; }

 private:
  enum class State : std::uint8_t { kReadingRequest, kRecording, kSendingRest };

  void read_request();
  void refuse(std::string_view reason);
  void handle_request(const Frame& frame);
  bool wants_to_stop();
  bool send_some();

  int socket_;
  Service& service_;
  State state_ = State::kReadingRequest;
  TimePoint last_progress_ = TimePoint::clock::now();
  TimePoint next_poll_;
  std::string received_;

  Request request_;
  TimePoint end_;
  Outbox outbox_;
  std::unique_ptr<ActiveRecording> recording_;  // Set in the state kRecording.
};

}  // namespace fiberscope::control
