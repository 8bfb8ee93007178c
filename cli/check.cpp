#include "check.hpp"

#include <unistd.h>

#include "failure.hpp"
#include "record/child.hpp"
#include "record/program.hpp"

namespace fiberscope {

void check_program(const std::vector<std::string>& program) {
  if (program.empty()) {
    throw Failure(Failure::kUsage, "no program given: fiberscope check -- PROGRAM");
  }
  const std::string executable = find_preloadable_program(program.front());
  // Under `record` the preload library is there already, and would take every call.
  const char* variable = std::getenv("LD_PRELOAD");
  const std::string others = variable != nullptr ? std::string(":") + variable : "";
  unsetenv("LD_PRELOAD");
  preload(find_library(FIBERSCOPE_CHECK));
  setenv("LD_PRELOAD", (std::getenv("LD_PRELOAD") + others).c_str(), 1);
  setenv("FIBERSCOPE_RECORD_CHECK", std::to_string(getpid()).c_str(), 1);
  throw_cannot_run(executable, become_program(executable, program));
}

}  // namespace fiberscope
