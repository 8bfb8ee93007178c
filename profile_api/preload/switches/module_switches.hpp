// Has a module searched for switch routines, follows those that can be, and lists them all for the
// recording. It is called as on_module_loaded() is, and keeps the same rules.
#pragma once

#include <link.h>

namespace fiberscope {

void follow_switches_of(const dl_phdr_info& module) noexcept;

}  // namespace fiberscope
