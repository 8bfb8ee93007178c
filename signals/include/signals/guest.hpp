// One client of the control socket, from its request to the last byte of its recording.
// It lives on the listener's thread, and never waits for the client.
#pragma once

#include <deque>

#include "recording/control.hpp"
#include "signals/run.hpp"

namespace fiberscope {

class Guest final : Sink {
 public:
  // It takes over the socket.
  Guest(int socket, const Listener& listener) : socket_(socket), listener_(listener) {}
  ~Guest() override;

  // Returns when it next has something to do, or nothing once it is over. `free_seat` is where a
  // recording may start, if anywhere.
  std::optional<Clock::time_point> work(std::optional<std::size_t> free_seat);
  void refuse(std::string_view why);
  void conclude();

  [[nodiscard]] bool holds(std::size_t seat) const { return run_ && seat_ == seat; }
  [[nodiscard]] bool has_asked() const { return asked_; }

 private:
  void read_request(std::optional<std::size_t> free_seat);
  void obey(control::Kind command);
  [[nodiscard]] bool wants_to_stop() const;
  void queue(control::Kind kind, std::string_view payload);
  bool send_some();

  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override;
  [[nodiscard]] std::string contents() const override { throw UserError("it has been sent"); }

  int socket_;
  const Listener& listener_;
  Clock::time_point last_progress_ = Clock::now();
  Clock::time_point next_look_;
  std::string received_;
  bool asked_ = false;

  control::Request request_;
  Clock::time_point end_;
  std::size_t seat_ = 0;
  std::string header_;
  std::deque<std::string> unsent_;
  std::size_t unsent_bytes_ = 0;
  std::unique_ptr<Run> run_;
};

}  // namespace fiberscope
