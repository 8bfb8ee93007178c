// What is known of the functions of runtimes and libraries. The knowledge is in
// symbols/patterns.txt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fiberscope {

enum class Role : std::uint8_t {
  kPlain,      // The program's own.
  kPlumbing,   // Only passes a call on, or switches contexts.
  kScheduler,  // Shown, except between the call that parks a task and the switch.
  kInternal,   // A library's step towards a system call, which its caller stands for.
  kHelper,     // Private to the standard library, and left out where it was inlined.
  kStartup,    // Nameless code of a runtime, left out at the root, where it starts threads.
  kLibrary,    // Shown, but never taken for a task's kind or for the place where it waits.
};

struct Traits {
  Role role = Role::kPlain;
  bool for_caller = false;         // It only makes an allocation or a marker in its caller's name.
  bool steals_work = false;        // It is of a scheduler that moves tasks between threads.
  bool is_scheduler_task = false;  // A task that begins in it is the runtime's own.
  const std::string* wait_reason = nullptr;
  std::uint32_t role_rank = UINT32_MAX;  // Which pattern gave the role. The lowest counts.
};

// By the patterns on names alone.
Traits traits_of(const std::string& short_name);
// Adds what the patterns on modules and source files say. `module` has no folder.
Traits traits_at(Traits by_name, const std::string& short_name, std::string_view module,
                 const std::string& source);

// Puts the user's patterns before the built-in ones, for the rest of the process. Call it before
// any stack is looked at. Throws UserError.
void add_patterns(const std::string& path);

inline bool is_profilers_own(std::string_view file) { return file.starts_with("libfiberscope"); }

}  // namespace fiberscope
