// Searches a live process for its parked tasks again and again while it is recorded. Each search
// runs on a thread of its own, and what it finds stands until the next one begins.
#pragma once

#include <future>

#include "../target/process.hpp"
#include "outside_recording.hpp"

namespace fiberscope::inspect {

// The searching thread's own view of the process, which is kept from one recording to the next.
struct SearchedProcess {
  explicit SearchedProcess(pid_t pid) : process(pid) {}

  LiveProcess process;
  Modules modules{process};
  std::optional<CodeKnowledge> code{modules};
};

class TaskSearches {
 public:
  using Clock = std::chrono::steady_clock;
  // Gives the id of the task whose stack has this root.
  using Identify = std::function<TaskId(const Stack& stack, const ParkedTask& task)>;

  // The searches take at most `budget` of one core.
  TaskSearches(SearchedProcess& searched, OutsideRecording& recording, double budget,
               Identify identify)
      : searched_(searched),
        recording_(recording),
        budget_(budget),
        identify_(std::move(identify)) {}
  TaskSearches(const TaskSearches&) = delete;
  TaskSearches& operator=(const TaskSearches&) = delete;
  ~TaskSearches() { is_cancelled_ = true; }

  [[nodiscard]] bool is_due() const { return !search_.valid() && Clock::now() >= due_; }
  // The threads are as they were last seen.
  void begin(Round round, std::vector<ThreadState> threads, std::vector<WalkedThread> walks);
  // Writes what the search has found, if it has ended within `wait`.
  void collect(std::chrono::nanoseconds wait = {});
  [[nodiscard]] bool is_searching() const { return search_.valid(); }
  // Its next sample is of another wait, though it may have the same stack.
  void note_running(TaskId task);

 private:
  struct Parked {
    StackId stack{};
    std::uint64_t search = 0;  // The last that found it.
    bool in_doubt = false;
    std::uint32_t wait = 0;
    bool has_run = false;
  };

  void write(const ParkedTasks& found);

  SearchedProcess& searched_;
  OutsideRecording& recording_;
  double budget_;
  Identify identify_;
  Round round_ = 0;
  Clock::time_point began_;
  Clock::time_point due_;
  std::unordered_map<TaskId, Parked> parked_;
  std::atomic<bool> is_cancelled_ = false;
  std::future<ParkedTasks> search_;  // Last, because its destructor waits for the thread.
};

}  // namespace fiberscope::inspect
