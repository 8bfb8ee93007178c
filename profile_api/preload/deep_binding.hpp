// Brings the calls of a module that was opened with RTLD_DEEPBIND back to our wrappers.
//
// Such a module looks in its own libraries, the C library among them, before the preloaded ones.
// A reference is pointed at a wrapper only if it would otherwise reach the very function that the
// wrapper calls, so the module keeps whatever it was opened that way to keep.
#pragma once

#include <link.h>

namespace fiberscope {

// For on_module_loaded. It covers all that the preload and allocation libraries export. For a
// module that was loaded without that flag it only looks at one reference.
void rebind_if_deep(const dl_phdr_info& module) noexcept;

}  // namespace fiberscope
