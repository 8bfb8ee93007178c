// What the control server needs from the process that it serves. The server's thread makes all of
// these calls.
#pragma once

#include <chrono>
#include <memory>

#include "recording/settings.hpp"
#include "recording/sinks/sink.hpp"

namespace fiberscope::control {

using TimePoint = std::chrono::steady_clock::time_point;

// A recording that is being made for a client. Destroying it cuts it off.
class ActiveRecording {
 public:
  virtual ~ActiveRecording() = default;
  // Samples, if it is time to. Returns when to call it again.
  virtual TimePoint work() = 0;
  virtual void finish() = 0;
};

// Each of these throws UserError, with a message for the client.
class Service {
 public:
  // Both arguments outlive the result.
  virtual std::unique_ptr<ActiveRecording> start_recording(const Settings& settings,
                                                           Sink& sink) = 0;
  // These two concern the recording that the process makes for itself.
  virtual std::string snapshot() = 0;
  virtual void set_paused(bool paused) = 0;

 protected:
  ~Service() = default;
};

}  // namespace fiberscope::control
