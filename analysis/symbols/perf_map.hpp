// Names generated code from /tmp/perf-PID.map, which JIT compilers write for perf.
//
// Each line is "START SIZE name", with the numbers in hexadecimal. Nobody removes these files, so
// one with the right pid may be another process's.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

struct GeneratedNames {
  std::map<std::uint64_t, std::string> by_address;
  std::string refusal;  // Why a file that is there was not used.
};

// `root` is as in SymbolOptions. `addresses` are sorted.
GeneratedNames read_perf_map(const Profile& profile, const std::string& root,
                             const std::vector<std::uint64_t>& addresses);

}  // namespace fiberscope
