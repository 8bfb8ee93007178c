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
  std::uint64_t dropped = 0;
  for (const auto& entry : recording.dropped()) dropped += entry.second;
  EXPECT_EQ(recording.attempted(), recording.recorded() + dropped);
  Seen seen(profile_of(recording));
  EXPECT_EQ(seen.size(), recording.recorded());
  // The writer counts attempts by itself.
  EXPECT_EQ(seen.profile().status.attempted + seen.profile().header.lost_attempts,
            recording.attempted());
  return seen;
}

inline void sleep_until_set(const std::atomic<bool>& flag) { flag.wait(false); }

}  // namespace fiberscope::test
