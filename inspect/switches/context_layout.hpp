// Works out from a routine's instructions where it leaves the registers of the task that it parks.
#pragma once

#include "switch_shapes.hpp"

namespace fiberscope::inspect {

// Not known() unless the shape is a swap or a setjmp that leaves a code address to be found by.
ContextLayout context_layout(const Listing& listing, const StraightRun& run,
                             const SwitchShape& shape);

}  // namespace fiberscope::inspect
