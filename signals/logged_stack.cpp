#include "signals/logged_stack.hpp"

#include <algorithm>

#include "scheduler_hooks/errno_guard.hpp"
#include "signals/shared_code_map.hpp"
#include "signals/side_stack.hpp"

namespace fiberscope {
namespace {

constexpr std::uint64_t kMetUnknownCode = 0x100;

struct Job {
  const Task* task;
  const SavedContext& from;
  std::span<std::uint64_t> out;
  std::size_t words = 0;
};

void do_job(Job& job) noexcept {
  const ErrnoGuard errno_guard;
  const shared_code_map::Pin pin;
  // Without sure bounds, every read is a copy that cannot fault.
  std::array<std::byte, 4096> scratch;
  const StackBounds bounds = job.task != nullptr
                                 ? bounds_of(*job.task)
                                 : StackBounds{.range = {0, UINTPTR_MAX}, .estimated = true};
  const Walk walked = walk(pin.map(), registers_of(job.from), bounds,
                           bounds.estimated ? StackMemory(scratch) : StackMemory(),
                           {reinterpret_cast<Frame*>(&job.out[1]), job.out.size() - 1});
  job.out[0] =
      static_cast<std::uint64_t>(walked.end) | (walked.met_unknown_code ? kMetUnknownCode : 0);
  job.words = 1 + walked.depth;
}

}  // namespace

std::size_t walk_into_log(const Task* task, const SavedContext& from, EventRing& ring,
                          std::span<std::uint64_t> out) noexcept {
  Job job{task, from, out};
  on_side_stack(ring.walk_stack, [&] { do_job(job); });
  return job.words;
}

std::pair<StackId, StackEnd> intern_logged_stack(Recorder& recorder,
                                                 std::span<const std::uint64_t> words,
                                                 std::size_t skipped) {
  if (words.empty()) return {StackId::kEmpty, StackEnd::kRoot};
  const auto frames = words.subspan(std::min(1 + skipped, words.size()));
  const Walk walked{.depth = frames.size(),
                    .end = static_cast<WalkEnd>(words[0] & (kMetUnknownCode - 1)),
                    .met_unknown_code = (words[0] & kMetUnknownCode) != 0};
  return recorder.intern(walked, {reinterpret_cast<const Frame*>(frames.data()), frames.size()});
}

}  // namespace fiberscope
