// Downloads debug files by build id, through libdebuginfod, from the servers in DEBUGINFOD_URLS.
//
// It belongs to the command alone: the report library runs inside a profiled program, which must
// not be made to reach the network.
#pragma once

#include "analysis/symbolize.hpp"
#include "progress.hpp"

namespace fiberscope {

// Null unless the variable names a server. All that one command gets this way share a time limit,
// and ask for each file once. `progress`, if not null, must outlive the result.
std::unique_ptr<DebugServer> debuginfod_from_environment(Progress* progress);

}  // namespace fiberscope
