#pragma once

#include <cstdlib>
#include <string>

namespace fiberscope {

// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment is set before any thread starts.
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace fiberscope
