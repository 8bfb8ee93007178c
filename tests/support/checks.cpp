#include "support/checks.hpp"

namespace fiberscope::test {

void expect_roots(const Seen& seen) {
  // Boost's make_fcontext has no unwind information, and takes the first fault on each new stack.
  // Nor has a module's _init, which tells the profiler that it has been loaded.
  const Seen cut = seen.where([&](auto& sample) {
    return sample.end != StackEnd::kRoot && !seen.through(sample.stack, "make_fcontext") &&
           !seen.through(sample.stack, "handle_hook_call");
  });
  EXPECT_LE(cut.size() * 100, seen.size()) << cut.text();
}

void expect_kept_as_unfollowed(const Seen& seen, std::string_view function, std::size_t least) {
  const Seen kept = seen.through(function);
  EXPECT_GT(kept.sightings(), least) << seen.text();
  for (const SeenSample& sample : kept) {
    ASSERT_TRUE(sample.unfollowed && !seen.profile().task(sample.task).is_thread) << sample.text();
  }
}

void expect_tasks_keep_their_stacks(const Seen& seen) {
  std::map<TaskId, std::string_view> first_seen_in;
  for (const std::string_view function : {"in_alpha", "in_beta", "in_gamma"}) {
    const Seen crossed = seen.through(function).where([&](const Sample& sample) {
      return first_seen_in.emplace(sample.task, function).first->second != function ||
             seen.profile().task(sample.task).is_thread;
    });
    EXPECT_EQ(crossed.size(), 0U) << crossed.text();
  }
}

Recorded BothModes::record_well(const Words& flags, const Words& program, std::size_t least) {
  Recorded recorded = record(mode() + flags, program);
  EXPECT_EQ(recorded.result.status, 0) << recorded.result;
  EXPECT_GE(recorded.seen.ending(StackEnd::kRoot).sightings(), least) << recorded.seen.text();
  return recorded;
}

}  // namespace fiberscope::test
