// For tests that profile their own process.
#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <fiberscope/session.hpp>

#include "support/seen.hpp"
#include "workloads/fiber.hpp"

namespace fiberscope::test {

using namespace workload;

inline Profile profile_of(const Recording& recording) {
  std::size_t size = 0;
  const void* bytes = fiberscope_recording_bytes(recording.handle(), &size);
  return read_profile({static_cast<const char*>(bytes), size});
}

// Waits for events and not for a time, so that a busy machine only makes a test slower.
inline void await(const Session& session, const std::function<bool(const Profile&)>& enough) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  do {
    std::this_thread::sleep_for(20ms);
    ASSERT_LT(std::chrono::steady_clock::now(), deadline)
        << Seen(profile_of(session.fetch())).text();
  } while (!enough(profile_of(session.fetch())));
}

inline void await_rounds(const Session& session, Round more) {
  const Round wanted = profile_of(session.fetch()).status.rounds_taken + more;
  await(session, [&](const Profile& profile) { return profile.status.rounds_taken >= wanted; });
}

inline std::size_t samples_of(const Profile& profile, std::uint32_t worker) {
  std::size_t count = 0;
  for (const Sample& sample : profile.samples) {
    count += sample.worker == WorkerId{worker} && !sample.dropped() ? 1 : 0;
  }
  return count;
}

inline void await_samples(const Session& session, const WorkerThread& worker, std::size_t count) {
  await(session, [&](const Profile& profile) { return samples_of(profile, worker.id()) >= count; });
}

// Stops the session, and checks what must hold for every recording.
inline Seen finish(Session& session) {
  const Recording recording = session.stop();
  Seen seen(profile_of(recording));
  EXPECT_EQ(seen.size(), recording.recorded());
  // The writer counts attempts by itself. The reader files those that it cannot find as damage.
  EXPECT_EQ(seen.dropped(DropReason::kFileDamaged), 0U);
  EXPECT_EQ(seen.profile().status.attempted + seen.profile().header.lost_attempts,
            recording.attempted());
  return seen;
}

// A stretch of time by the test's own clock, against which weights are checked.
//
// The listener may be late by any amount, so each end of the stretch has two readings, with a round
// between them. A busy machine moves those apart, and cannot make the check fail.
class Stretch {
 public:
  // Construct it, cause what is measured, and then call this.
  void has_begun(const Session& session) {
    await_one_round(session);
    inner_begin_ = Clock::now();
  }
  // Call the first, end what is measured, and then call the second.
  void will_end(const Session& session) {
    inner_end_ = Clock::now();
    await_one_round(session);
  }
  void has_ended() { outer_end_ = Clock::now(); }

  // Expects `ticks` periods of `seen` to last as long as this stretch, give or take a share.
  void expect_to_last(double ticks, const Seen& seen, double tolerance = 0) const {
    const std::chrono::duration<double, std::nano> period(seen.profile().header.period_ns);
    // Each end is rounded to a period, and a tick up to a period or 1 ms late keeps its round.
    const double rounding = 2 + std::max(1.0, 1ms / period);
    EXPECT_GE(ticks, (inner_end_ - inner_begin_) / period * (1 - tolerance) - rounding);
    EXPECT_LE(ticks, (outer_end_ - outer_begin_) / period * (1 + tolerance) + rounding);
  }

 private:
  using Clock = std::chrono::steady_clock;

  // It looks more often than await_rounds(), to keep the two readings close.
  static void await_one_round(const Session& session) {
    const auto taken = [&] { return profile_of(session.fetch()).status.rounds_taken; };
    for (const Round before = taken(); taken() == before;) std::this_thread::sleep_for(200us);
  }

  Clock::time_point outer_begin_ = Clock::now();
  Clock::time_point inner_begin_;
  Clock::time_point inner_end_;
  Clock::time_point outer_end_;
};

// A session, and the stretch for which it runs. The stretch is constructed first.
struct TimedSession : Stretch, Session {
  explicit TimedSession(const Options& options = {}) : Session(options) { has_begun(*this); }
};

// Also checks that each of these workers' recorded and dropped time add up to the time that passed.
inline Seen finish(TimedSession& session, std::initializer_list<std::uint32_t> workers = {}) {
  session.will_end(session);
  session.stop();
  session.has_ended();
  Seen seen = finish(static_cast<Session&>(session));
  for (const std::uint32_t worker : workers) {
    SCOPED_TRACE("worker " + std::to_string(worker) + seen.text());
    session.expect_to_last(seen.on(worker).ticks() + seen.drops().on(worker).ticks(), seen);
  }
  return seen;
}

inline void sleep_until_set(const std::atomic<bool>& flag) { flag.wait(false); }

}  // namespace fiberscope::test
