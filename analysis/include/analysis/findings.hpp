// The first screen: where the time goes by kind of task, where tasks wait, and what looks wrong.
// All texts are printable.
#pragma once

#include "analysis/task_snapshot.hpp"

namespace fiberscope {

// The part of one kind's time that is spent at one place in the program's own code.
struct Activity {
  std::string kind;
  std::string state;  // "parked on mutex", or "running".
  std::string
      place;  // "deposit  bank.cpp:20". For running, with the function that is called there.
  std::uint64_t weight_ns = 0;
  std::uint64_t kind_weight_ns = 0;  // Of all that kind's running, or waiting.
  std::uint64_t kind_tasks = 0;      // Those that were sampled.
  TaskId task{};                     // An example.
};

struct Finding {
  enum class Kind : std::uint8_t { kDeadlock, kBlocked, kStall, kPileUp, kSlowKind };
  Kind kind = Kind::kDeadlock;
  std::string title;
  std::vector<std::string> details;
  // The command that shows more, and then its flags. The recording goes between them.
  std::vector<std::string> command;
  // The evidence: a task, and a stretch of time. They are equal for a moment.
  TaskId task{};
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
};

struct Overview {
  std::uint64_t running_ns = 0;
  std::vector<Activity> running;  // One for each kind, at its hottest place. Heaviest first.
  std::vector<Activity> waiting;  // Heaviest first.
  std::uint64_t span_ns = 0;      // A weight divided by this is a number of tasks at a time.
  std::vector<Finding> findings;  // The gravest first.

  // A place where less than a twentieth of a task waits is no answer to any question.
  [[nodiscard]] bool is_worth_showing(const Activity& wait) const {
    return 20 * wait.weight_ns >= span_ns;
  }
};

// Each of `more_plumbing` is a FunctionPattern for functions that are not the program's own.
Overview overview_of(const Selection& selection,
                     const std::vector<std::string>& more_plumbing = {});
// Of one moment, with the findings that a moment can show and those that lead up to it.
Overview overview_of(const Selection& selection, const TaskSnapshot& moment,
                     const std::vector<std::string>& more_plumbing = {});

}  // namespace fiberscope
