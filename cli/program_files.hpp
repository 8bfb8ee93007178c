// Completes a recording with what only the program's files can tell: the names of its frames, which
// of its parked tasks had finished, and what the others wait for.
#pragma once

#include "analysis/symbolize.hpp"
#include "analysis/waits.hpp"
#include "debuginfod.hpp"
#include "inspect/exit_judge.hpp"
#include "inspect/held_mutexes.hpp"

namespace fiberscope {

// Downloads show in `progress`, or else in a line of their own.
inline void consult_files(Profile& profile, SymbolOptions options, Progress* progress = nullptr) {
  options.module_files = locate_modules(profile, options);
  inspect::judge_exits(profile, options.module_files);
  inspect::find_held_mutexes(profile, options.module_files);
  const std::unique_ptr<DebugServer> server = debuginfod_from_environment(progress);
  options.server = server.get();
  symbolize(profile, options);
  explain_waits(profile);
}

// The same, as chunks to append to the recording, which then needs the files no longer.
inline std::string chunks_from_files(Profile& profile, const SymbolOptions& options = {}) {
  consult_files(profile, options);
  return encode_symbols(profile.symbols) + encode_verdicts(profile.suspects);
}

}  // namespace fiberscope
