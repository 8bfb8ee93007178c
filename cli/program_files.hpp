// Completes a recording with what only the program's files can tell: the names of its frames, and
// which of its parked tasks had finished.
#pragma once

#include "analysis/symbolize.hpp"
#include "inspect/exit_judge.hpp"

namespace fiberscope {

inline void consult_files(Profile& profile, const SymbolOptions& options) {
  inspect::judge_exits(profile);
  symbolize(profile, options);
}

// The same, as chunks to append to the recording, which then needs the files no longer.
inline std::string chunks_from_files(Profile& profile) {
  consult_files(profile, {});
  return encode_symbols(profile.symbols) + encode_verdicts(profile.suspects);
}

}  // namespace fiberscope
