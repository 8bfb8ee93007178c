// A process and its descendants, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fiberscope {

// One process, which a later one with its id is not.
struct ProcessKey {
  // Nothing if there is none, or it has ended.
  static std::optional<ProcessKey> of(pid_t pid);
  [[nodiscard]] bool is_alive() const { return of(pid) == *this; }
  bool operator<(const ProcessKey& other) const {
    return std::pair(started, pid) < std::pair(other.started, other.pid);
  }
  bool operator==(const ProcessKey&) const = default;

  pid_t pid = 0;
  std::uint64_t started = 0;
};

class Family {
 public:
  // `mark` may be empty. Otherwise any younger process with that entry in its environment belongs
  // too, as a daemon whose parent was gone before it was seen.
  Family(ProcessKey root, std::string mark) : root_(root), mark_(std::move(mark)), members_{root} {}

  // Looks at every process of the machine. Returns those of the family that live, oldest first.
  const std::set<ProcessKey>& scan();

 private:
  [[nodiscard]] bool has_mark(pid_t pid) const;

  ProcessKey root_;
  std::string mark_;
  std::set<ProcessKey> members_;
  std::set<ProcessKey> strangers_;  // Those younger than the root.
};

}  // namespace fiberscope
