// Records one process without end, on a thread of its own, and hands the recording over in parts.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "../live/target.hpp"
#include "control/stream.hpp"
#include "family.hpp"

namespace fiberscope {

// Time is divided by numbered cuts, which all processes share. When several come at once, a feed
// makes only the last, and the time between them counts as none.
using CutNumber = std::uint64_t;

struct RecordedPart {
  ProcessKey process;
  CutNumber began = 0;
  CutNumber ended = 0;  // The same, if something other than a cut ended it.
  inspect::Inspection taken;
};

class Feed {
 public:
  struct Plan {
    Settings settings;
    const std::atomic<CutNumber>* latest_cut = nullptr;
    std::function<void(RecordedPart)> deliver;
  };

  // Its destructor waits until has_ended(). The plan must outlive it. With `is_outside` the process
  // is read from outside until it answers.
  Feed(ProcessKey process, const Plan& plan, bool is_outside);

  // Its process is gone, and every part has been delivered.
  [[nodiscard]] bool has_ended() const { return has_ended_.load(); }
  [[nodiscard]] bool is_recording() const { return is_recording_.load(); }
  [[nodiscard]] bool samples_allocations() const { return samples_allocations_.load(); }
  // Whether it has yet to deliver some part that began before that cut.
  [[nodiscard]] bool owes_before(CutNumber cut) const {
    return is_recording() && began_.load() < cut;
  }
  // Why it last failed to record.
  [[nodiscard]] std::string trouble();
  // Every task of this moment. Throws UserError.
  inspect::Inspection moment();

 private:
  void run();
  void follow(control::Stream& stream);
  void chain_recordings(LiveTarget target);
  void begin();
  void deliver(inspect::Inspection taken, CutNumber ended);

  ProcessKey process_;
  const Plan& plan_;
  bool is_outside_;
  std::atomic<CutNumber> began_ = 0;
  std::atomic<bool> is_recording_ = false;
  std::atomic<bool> samples_allocations_ = false;
  std::atomic<bool> has_ended_ = false;
  // Only one thread may trace the process, so a moment from outside interrupts the recording.
  std::mutex tracing_;
  std::atomic<int> moments_waiting_ = 0;
  std::mutex trouble_mutex_;
  std::string trouble_;
  std::jthread thread_;
};

}  // namespace fiberscope
