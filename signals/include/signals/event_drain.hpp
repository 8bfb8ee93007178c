// Turns the hooks' log on, and moves it into the recording. There is one at a time.
#pragma once

#include "signals/sampling.hpp"

namespace fiberscope {

class EventDrain {
 public:
  // Throws UserError if another recording has the log.
  explicit EventDrain(Sampling& sampling);
  EventDrain(const EventDrain&) = delete;
  EventDrain& operator=(const EventDrain&) = delete;
  ~EventDrain() { trace::turn_off(); }

  void drain();
  void finish();
  [[nodiscard]] std::uint64_t lost() const { return lost_; }

 private:
  void take(const LoggedEvent& event, std::span<const std::uint64_t> words);
  void describe(const LoggedTask& task);

  Sampling& sampling_;
  std::uint64_t lost_ = 0;
};

}  // namespace fiberscope
