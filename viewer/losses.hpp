// The page's table of the reasons for which samples are dropped.
#pragma once

#include "analysis/json.hpp"
#include "analysis/selection.hpp"

namespace fiberscope {

// The table "drops".
void write_drop_reasons(Json& json, const Selection& selection);

}  // namespace fiberscope
