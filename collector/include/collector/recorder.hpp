// Turns what the listener saw into records, describing each stack, task and module once.
// It allocates, so it is never used while a worker is held.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "collector/capture.hpp"
#include "collector/function_log.hpp"
#include "collector/stack_table.hpp"
#include "recording/format/writer.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

class Recorder {
 public:
  explicit Recorder(Writer& writer);

  [[nodiscard]] Writer& writer() const { return writer_; }

  // Completes `sample` from the capture, and writes it. Returns it as written.
  Sample record(Sample sample, const Capture& capture, std::span<const Frame> frames,
                bool task_is_described = false);
  // Writes a SuspectStack, unless there is one for that stack. An address of zero stands for none.
  void note_suspect(StackId stack, std::uintptr_t returns_to, std::uintptr_t entry);
  std::uint32_t wait_id(const char* reason, std::uintptr_t object, TaskId holder = {});
  // For one that was read from memory.
  std::uint32_t wait_id(const WaitInfo& found);
  std::uint32_t label_set_id(std::span<const std::uint64_t> words);
  LabelSet decode_label_set(std::span<const std::uint64_t> words);
  // The text of a string literal in the program. Valid until the next call.
  const std::string& literal(const char* text);
  // Forgets the texts of literals if a library that held some has been unloaded.
  void check_literals();
  // Returns the stack, and how it ended.
  std::pair<StackId, StackEnd> intern(const Walk& walk, std::span<const Frame> frames);
  // A frame that a language runtime supplied.
  Frame named_frame(std::string_view function, std::string_view file, std::uint32_t line);
  void describe(const TaskIdentity& task);
  [[nodiscard]] bool knows(TaskId task) { return described_entry(task).task == task; }

  // From now on nothing refers to what has been written, modules apart.
  void forget();
  // How often that has happened. A stack's id holds only within one epoch.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

  // It is shown each sample that is recorded.
  using Tap = std::function<void(const Sample&, const Capture&, std::span<const Frame>)>;
  void set_tap(Tap tap) { tap_ = std::move(tap); }

  // Looks for loaded and unloaded modules, if a walk asked for it or it has been a while.
  void follow_modules(Round round, Clock::time_point now);
  // Looks for new modules after a walk met unknown code. True if the walk is worth repeating.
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
  void forget_literals();

  Writer& writer_;
  FunctionLog functions_;
  StackTable stacks_;
  // Indexed by the id's low bits. A task that is pushed out is merely described again.
  std::vector<Described> described_tasks_;
  std::array<Deepest, 512> deepest_{};
  std::map<std::tuple<const char*, std::uintptr_t, TaskId>, std::uint32_t> waits_;
  std::map<WaitInfo, std::uint32_t> found_waits_;
  std::unordered_map<const char*, std::string> literals_;
  std::unordered_map<std::string, std::uint32_t> label_sets_;  // By their LabelWords.
  std::string label_set_key_;
  ModuleList literal_owners_;  // The unloadable modules that hold a literal that has been read.
  std::unordered_set<std::uint64_t> named_frames_;
  std::unordered_set<StackId> suspects_;
  std::uint64_t epoch_ = 0;
  Tap tap_;
  std::map<std::uint32_t, ModuleInfo> modules_;
  std::uint64_t modules_version_ = 0;
  Round round_ = 0;
  bool met_unknown_code_ = false;
  Clock::time_point earliest_refresh_;
  Clock::time_point latest_refresh_;
};

}  // namespace fiberscope
