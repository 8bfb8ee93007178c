// Turns what the listener saw into records, describing each stack, task and module once.
// It allocates, so it is never used while a worker is held.
#pragma once

#include <map>

#include "recording/writer.hpp"
#include "signals/capture.hpp"
#include "signals/stack_table.hpp"
#include "signals/tick_schedule.hpp"

namespace fiberscope {

class Recorder {
 public:
  explicit Recorder(Writer& writer);

  [[nodiscard]] Writer& writer() const { return writer_; }

  // Completes `sample` from the capture, and writes it.
  void record(Sample sample, const Capture& capture, std::span<const Frame> frames,
              bool task_is_described = false);
  std::uint32_t wait_id(const char* reason, std::uintptr_t object, TaskId holder = {});
  StackId intern(std::span<const Frame> frames) { return stacks_.intern(frames); }
  void describe(const TaskIdentity& task);
  [[nodiscard]] bool knows(TaskId task) { return described_entry(task).task == task; }

  // Looks for loaded and unloaded modules, if a walk asked for it or it has been a while.
  void follow_modules(const Tick& tick);
  // For a walk that can be taken again: whether the modules have changed since it was.
  bool learn_new_code();

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Described {
    TaskId task{};
    std::uint64_t renaming = 0;
    bool operator==(const Described&) const = default;
  };
  struct Deepest {
    std::uint64_t name = 0;  // A hash.
    std::uint32_t bytes = 0;
  };

  Described& described_entry(TaskId task) {
    return described_tasks_[static_cast<std::size_t>(task) & (described_tasks_.size() - 1)];
  }
  void note_stack_use(const Capture& capture);
  void describe_modules();
  bool refresh_modules();

  Writer& writer_;
  StackTable stacks_;
  // Indexed by the id's low bits. A task that is pushed out is merely described again.
  std::vector<Described> described_tasks_;
  std::array<Deepest, 512> deepest_{};
  std::map<std::tuple<const char*, std::uintptr_t, TaskId>, std::uint32_t> waits_;
  std::map<const char*, std::string> reasons_;
  std::map<std::uint32_t, ModuleInfo> modules_;
  std::uint64_t modules_version_ = 0;
  Round round_ = 0;
  bool met_unknown_code_ = false;
  Clock::time_point earliest_refresh_;
  Clock::time_point latest_refresh_;
};

}  // namespace fiberscope
