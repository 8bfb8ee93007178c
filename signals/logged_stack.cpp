#include "signals/logged_stack.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "scheduler_hooks/errno_guard.hpp"
#include "signals/processor.hpp"
#include "signals/shared_code_map.hpp"

namespace fiberscope {
namespace {

constexpr std::uint64_t kMetUnknownCode = 0x100;

struct Job {
  const Task* task;
  const SavedContext& from;
  std::span<std::uint64_t> out;
  std::size_t words = 0;
};

void do_job(void* raw) {
  Job& job = *static_cast<Job*>(raw);
  const ErrnoGuard errno_guard;
  const shared_code_map::Pin pin;
  // Without bounds, every read is a copy that cannot fault.
  constexpr std::uintptr_t kUsualStack = std::uintptr_t{8} << 20;
  std::array<std::byte, 4096> scratch;
  const TaskStack stack =
      job.task != nullptr ? job.task->stack() : TaskStack{job.from.sp, job.from.sp + kUsualStack};
  const Walk walked = walk(pin.map(), registers_of(job.from), bounds_of(stack),
                           job.task != nullptr ? StackMemory() : StackMemory(scratch),
                           {reinterpret_cast<Frame*>(&job.out[1]), job.out.size() - 1});
  job.out[0] =
      static_cast<std::uint64_t>(walked.end) | (walked.met_unknown_code ? kMetUnknownCode : 0);
  job.words = 1 + walked.depth;
}

}  // namespace

std::size_t walk_into_log(const Task* task, const SavedContext& from, EventRing& ring,
                          std::span<std::uint64_t> out) noexcept {
  Job job{task, from, out};
  // No handler may see the thread off its stack. The kernel would take an alternate stack that is
  // in use for a free one, and a collector that stops threads by signal would scan the wrong
  // memory. The bare call also blocks the C library's own signals.
  std::uint64_t mask = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
  processor::fiberscope_call_on_stack(&job, do_job,
                                      ring.walk_stack.data() + ring.walk_stack.size());
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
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
