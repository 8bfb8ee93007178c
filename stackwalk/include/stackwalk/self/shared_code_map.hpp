// The process's one CodeMap, shared by the listener and the workers' handlers.
//
// Only the listener replaces it. A handler pins it for the length of a walk, and a replaced map is
// freed when no handler is walking. It outlives sessions, so a late signal finds it valid and a
// second session finds its rules warm.
#pragma once

#include "stackwalk/code_map.hpp"

namespace fiberscope::shared_code_map {

// Calls the loader the first time. Call it before starting a listener.
void prepare();

// These three are for the listener, the thread that takes the samples.
const CodeMap& current() noexcept;
// Grows with each new map.
std::uint64_t version() noexcept;
// Makes a new map if the loaded modules have changed, and says whether it did.
bool refresh();
// Any thread may say that a module has been loaded. Only the preload library learns of that.
void note_load() noexcept;
// Whether note_load() was called since the last refresh began.
bool lacks_a_load() noexcept;

// Keeps the current map from being freed. Async-signal-safe.
class Pin {
 public:
  Pin() noexcept;
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();
  [[nodiscard]] const CodeMap& map() const noexcept { return *map_; }

 private:
  const CodeMap* map_;
};

// Whether nothing is open by dlopen. False before the first prepare().
bool only_permanent_modules() noexcept;

// In a forked child, where a listener and handlers may have been cut off anywhere.
void reset_after_fork() noexcept;

}  // namespace fiberscope::shared_code_map
