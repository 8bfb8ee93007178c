// Overwrites a few bytes of a switch routine with a jump to a stub; see hook.hpp. Only the
// process's private copy of the page changes. No thread may be in the module's code meanwhile.
#pragma once

#include <link.h>

#include <string>

#include "recording/switch_plan.hpp"

namespace fiberscope {

// Returns why it was not done, in which case the module is as it was. Empty if it was done.
std::string redirect(const dl_phdr_info& module, const SwitchSite& site);
// Frees the stubs of whatever was loaded at these addresses before.
void forget_redirected(std::uintptr_t low, std::uintptr_t high) noexcept;

}  // namespace fiberscope
