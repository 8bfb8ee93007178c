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
  std::uint32_t wait_id(const char* reason, std::uintptr_t object);

  // Looks for loaded and unloaded modules, if a walk asked for it or it has been a while.
  void follow_modules(const Tick& tick);
  // For a walk that can be taken again: whether the modules have changed since it was.
  bool learn_new_code();

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  void describe(const TaskIdentity& task);
  void describe_modules();
  bool refresh_modules();

  Writer& writer_;
  StackTable stacks_;
  // Indexed by the id's low bits. A task that is pushed out is merely described again.
  std::vector<TaskId> described_tasks_;
  std::map<std::pair<const char*, std::uintptr_t>, std::uint32_t> waits_;
  std::map<const char*, std::string> reasons_;
  std::map<std::uint32_t, ModuleInfo> modules_;
  Round round_ = 0;
  bool met_unknown_code_ = false;
  Clock::time_point earliest_refresh_;
  Clock::time_point latest_refresh_;
};

}  // namespace fiberscope
