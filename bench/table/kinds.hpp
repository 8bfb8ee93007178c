// The rows about what kinds and the first screen cost. Their baseline is the command that
// FIBERSCOPE_BASELINE names, from a build that has neither.
#pragma once

namespace bench {

void cost_of_kinds();

}  // namespace bench
