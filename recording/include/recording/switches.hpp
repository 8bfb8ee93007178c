// What a recording knows about how its program switches stacks, when the program does not say.
#pragma once

#include "recording/events.hpp"

namespace fiberscope {

// Code that changes stacks, and what the profiler did about it. A later record of the same id
// replaces this one.
struct SwitchRoutine {
  using Schema = field::switch_routine::Schema;
  static constexpr std::string_view kInterposed = "interposed";
  static constexpr std::string_view kRedirected = "redirected";
  static constexpr std::string_view kRead = "read";  // Tasks that it parked were found in memory.

  std::uint32_t id = 0;
  std::string module;         // Its path. Empty for a --switch name that no module has.
  std::uint64_t address = 0;  // In the module's file. Zero if the whole module was not searched.
  std::uint64_t size = 0;
  std::string name;    // As the symbol table has it, if it does.
  std::string kind;    // See SwitchKind.
  std::string how;     // One of the constants above, or empty if it is not followed,
  std::string reason;  // and then why not.

  [[nodiscard]] bool followed() const { return !how.empty(); }
  bool operator==(const SwitchRoutine&) const = default;
};

// A stack on which tasks were parked whose runtime does not announce their ends. Only the program's
// code can tell whether such a task waits or has finished, so the command decides that later.
struct SuspectStack {
  enum class Verdict : std::uint8_t { kUndecided, kWaiting, kFinished, kCount };

  StackId stack{};
  // The call that the outermost frame returns to. Module 0 if that is not code.
  Location returns_to;
  // For a task that may end by returning, as one of makecontext's does: its entry function.
  std::optional<Location> entry;
  Verdict verdict = Verdict::kUndecided;
  std::uint64_t file_node = 0;  // Set by the reader: the file's own id for `stack`.
};

}  // namespace fiberscope
