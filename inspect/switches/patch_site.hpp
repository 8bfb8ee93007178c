// Chooses the instruction of a switch routine at which the preload library looks on, and works out
// how to tell from the registers there what the routine is about to do.
#pragma once

#include "switch_shapes.hpp"

namespace fiberscope::inspect {

// Its `refusal` is set if no place will do.
SwitchSite choose_site(const ModuleCode& code, const Listing& listing, const StraightRun& run,
                       const SwitchShape& shape);

}  // namespace fiberscope::inspect
