#include "interposed_switch.hpp"

#include <dlfcn.h>

#include "next_function.hpp"

namespace fiberscope {

InterposedSwitch::InterposedSwitch(const char* name, SwitchKind kind) {
  const auto* function = static_cast<const char*>(find_next_function_if_any(name));
  Dl_info home{};
  if (dladdr(function, &home) == 0) return;
  unlisted_.store(new routine_list::Entry{
      {.module = home.dli_fname,
       .address = static_cast<std::uint64_t>(function - static_cast<const char*>(home.dli_fbase)),
       .name = name,
       .kind = std::string(name_of(kind)),
       .how = std::string(SwitchRoutine::kInterposed)}});
}

}  // namespace fiberscope
