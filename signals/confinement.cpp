#include "signals/confinement.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "signals/worker/thread_probe.hpp"

namespace fiberscope::confinement {
namespace {

// For the recordings, the control socket's clients, and files that are closed again at once.
constexpr int kReserved = 32;

bool may_keep = false;
int limit = 0;
std::array<int, 2> kept{};  // By Use.
bool under_seccomp = false;

int share_of(Use use) {
  const int room = std::max(0, limit - kReserved);
  return use == Use::kTrigger ? room / 4 : room - room / 4;
}

}  // namespace

void begin(bool has_own_descriptors) {
  may_keep = has_own_descriptors;
  kept = {};
  std::ignore = keeps_too_many_descriptors();
}

bool may_keep_descriptors() { return may_keep; }

bool keeps_too_many_descriptors() {
  rlimit now{};
  getrlimit(RLIMIT_NOFILE, &now);
  limit = static_cast<int>(std::min<rlim_t>(now.rlim_cur, kMostDescriptors));
  // Under a limit that allows next to nothing, what is open is all that there will be.
  return limit > kReserved / 2 &&
         kept[static_cast<std::size_t>(Use::kThreadFile)] > share_of(Use::kThreadFile);
}

bool take_descriptor(Use use) {
  int& count = kept[static_cast<std::size_t>(use)];
  if (!may_keep || count >= share_of(use)) return false;
  if (keeps_too_many_descriptors() || count >= share_of(use)) return false;
  ++count;
  return true;
}

void return_descriptor(Use use) { --kept[static_cast<std::size_t>(use)]; }

bool was_under_seccomp() { return under_seccomp; }

// A filter is for good, and so is the doubt once /proc is out of reach.
bool is_under_seccomp() {
  if (under_seccomp) return true;
  const std::string status = read_small_file("/proc/thread-self/status");
  const bool is_off = status.find("\nSeccomp:\t0") != std::string::npos;
  const bool is_not_built = !status.empty() && status.find("\nSeccomp:") == std::string::npos &&
                            status.find("\nNoNewPrivs:") != std::string::npos;
  return under_seccomp = !is_off && !is_not_built;
}

}  // namespace fiberscope::confinement
