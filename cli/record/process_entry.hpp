// Tells from /proc whether the preload library got into a running process, and if not, why.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace fiberscope {

enum class Obstacle {
  kPrivileged,  // Setuid, setgid or file capabilities, for which the loader ignores LD_PRELOAD.
  kStatic,
  k32Bit,
  kEnvironmentCleared,
  kPreloadReplaced,
  kPreloadRemoved,
  kRequestRemoved,  // The library is there, but not the variable that tells it what to do.
  kNotLoaded,       // Nothing above stood in the way, and yet the loader did not load it.
};

struct MissedProcess {
  pid_t pid = 0;
  std::string command;
  Obstacle obstacle = Obstacle::kNotLoaded;
  std::string preload;  // Its LD_PRELOAD.
};

// Nothing if the library is at work there, or if /proc does not show enough to say. A program that
// has only just started looks as if the library were not loaded.
std::optional<MissedProcess> find_obstacle(pid_t pid);

}  // namespace fiberscope
