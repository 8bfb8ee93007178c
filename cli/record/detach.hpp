// For a helper that runs beside the program, and must hold none of its files.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <tuple>
#include <vector>

namespace fiberscope {

// Leaves the terminal, and all descriptors but those to keep, which become 3 and upwards.
inline void detach(const char* name, std::vector<int> keep) {
  setsid();
  prctl(PR_SET_NAME, name);
  keep.insert(keep.begin(), 3, open("/dev/null", O_RDWR));
  const int count = static_cast<int>(keep.size());
  for (int& descriptor : keep) descriptor = fcntl(descriptor, F_DUPFD, count);
  for (int index = 0; const int copy : keep) dup2(copy, index++);
  closefrom(count);
  std::ignore = chdir("/");
}

}  // namespace fiberscope
