#include "collector/logged_stack.hpp"

#include <algorithm>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/side_stack.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

// A logged stack's first word has its WalkEnd in the low byte, and this flag. The frames follow.
constexpr std::uint64_t kMetUnknownCode = 0x100;

struct Job {
  const Task* task;
  const SavedRegisters& from;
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
                           bounds.estimated ? StackMemory(own_memory(), scratch) : StackMemory(),
                           {reinterpret_cast<Frame*>(&job.out[1]), job.out.size() - 1});
  job.out[0] =
      static_cast<std::uint64_t>(walked.end) | (walked.met_unknown_code ? kMetUnknownCode : 0);
  job.words = 1 + walked.depth;
}

std::size_t find_code_pointers(std::uintptr_t entry, std::uintptr_t address,
                               std::span<std::uint64_t> out) noexcept {
  const ErrnoGuard errno_guard;
  const shared_code_map::Pin pin;
  std::array<std::uintptr_t, 1 + 144> words{entry};
  if (address != 0) own_memory().read_some(address, &words[1], sizeof words - sizeof entry);
  std::size_t count = 1;
  for (const std::uintptr_t word : words) {
    if (count == out.size() || pin.map().module_at(word) == nullptr || pin.map().follows_call(word))
      continue;
    // A stack that has been used before has the same few many times over.
    const std::uint64_t frame = entry_frame(pin.map(), word).bits();
    const auto known = out.subspan(1, count - 1);
    if (std::ranges::find(known, frame) == known.end()) out[count++] = frame;
  }
  std::ranges::reverse(out.subspan(1, count - 1));
  out[0] = static_cast<std::uint64_t>(WalkEnd::kRoot);
  return count > 1 ? count : 0;
}

class SideStackLogger final : public event_log::StackLogger {
  std::size_t log_stack(const Task* task, const SavedRegisters& from, EventRing& ring,
                        std::span<std::uint64_t> out) const noexcept override {
    Job job{task, from, out};
    on_side_stack(ring.walk_stack, [&] { do_job(job); });
    return job.words;
  }

  std::size_t log_code_pointers(std::uintptr_t entry, std::uintptr_t address, EventRing& ring,
                                std::span<std::uint64_t> out) const noexcept override {
    std::size_t words = 0;
    on_side_stack(ring.walk_stack, [&] { words = find_code_pointers(entry, address, out); });
    return words;
  }
};
constexpr SideStackLogger kSideStackLogger;

}  // namespace

const event_log::StackLogger& stack_logger() noexcept { return kSideStackLogger; }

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
