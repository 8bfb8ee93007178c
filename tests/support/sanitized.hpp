#pragma once

#include <dlfcn.h>

namespace fiberscope::test {

// Whether this is the build with AddressSanitizer.
inline bool sanitized() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

}  // namespace fiberscope::test
