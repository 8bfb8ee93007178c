// The frames that wait to be sent to one client. A recording is written into it as into a file.
// It never blocks: a client that falls far behind loses samples instead.
#pragma once

#include <deque>

#include "control/protocol.hpp"
#include "recording/sinks/sink.hpp"

namespace fiberscope::control {

class Outbox final : public Sink {
 public:
  void queue(Kind kind, std::string_view payload);
  // Call it when the recording has ended, to send its header as it then stands.
  void queue_last_header();
  // Call it before the recording starts. Each request_cut() then ends one part of it.
  void begin_stream() { is_stream_ = true; }
  void request_cut() { is_cut_due_ = true; }
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  [[nodiscard]] bool empty() const { return unsent_.empty(); }

  enum class Progress : std::uint8_t { kNone, kSome, kClientGone };
  Progress send_some(int socket);

  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override;
  [[nodiscard]] std::string contents() const override { throw UserError("it has been sent"); }
  [[nodiscard]] bool evicts_old_data() const override { return is_stream_; }
  [[nodiscard]] Cut due_cut(std::size_t /*unflushed*/) const override {
    return is_cut_due_ ? Cut::kFile : Cut::kNone;
  }
  void cut(Cut due) override;

 private:
  bool is_stream_ = false;
  bool is_cut_due_ = false;
  std::string header_;
  std::deque<std::string> unsent_;
  std::size_t unsent_bytes_ = 0;
};

}  // namespace fiberscope::control
