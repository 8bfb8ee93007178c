// Which functions a reader of a stack would rather not see.
#pragma once

#include <cstdint>
#include <string_view>

namespace fiberscope {

enum class Role : std::uint8_t {
  kPlain,
  kPlumbing,   // Only passes a call on, or switches contexts.
  kScheduler,  // Shown, except between the call that parks a task and the switch.
  kInternal,   // A library's step towards a system call, which its caller stands for.
  kHelper,     // Private to the standard library, and left out where it was inlined.
  kStartup,    // Nameless code of a runtime, left out at the root, where it starts threads.
};

Role role_of_function(std::string_view short_name);
// Whether it only makes an allocation or a marker in its caller's name.
bool acts_for_caller(std::string_view short_name);
// For code without a name. `file` has no folder.
Role role_of_module(std::string_view file);
bool is_profilers_own(std::string_view file);

}  // namespace fiberscope
