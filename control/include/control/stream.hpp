// One endless recording of a process, which its client takes in parts with no time between them.
#pragma once

#include <memory>

#include "control/connection.hpp"

namespace fiberscope::control {

// Its members throw UserError.
class Stream {
 public:
  // Waits until the process has begun. Null if it is of a release that has no streams.
  static std::unique_ptr<Stream> open(pid_t pid, const Settings& settings);

  // Asks the process to end the present part. Ask again only once that part has come.
  void cut() const { connection_.send_byte(Kind::kCut); }
  // A whole recording, if a part ended within about that time. It is as a rolled file: it has the
  // tasks that were parked, and the memory that was live, when it began.
  std::optional<std::string> next_part(std::chrono::milliseconds patience);
  // The process has hung up, and its last part has been returned.
  [[nodiscard]] bool has_ended() const { return has_ended_; }

  explicit Stream(pid_t pid) : connection_(pid) {}

 private:
  Connection connection_;
  std::string part_;
  bool has_ended_ = false;
};

}  // namespace fiberscope::control
