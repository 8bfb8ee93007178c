#include "family.hpp"

#include <unistd.h>

#include <map>
#include <sstream>

#include "base/proc_files.hpp"

namespace fiberscope {
namespace {

std::optional<ProcessStat> stat_if_alive(pid_t pid) {
  auto stat = read_process_stat(process_folder(pid));
  // A process whose main thread alone has ended is shown as a zombie too.
  if (stat && (stat->state == 'Z' || stat->state == 'X') && stat->threads <= 1) stat.reset();
  return stat;
}

}  // namespace

std::optional<ProcessKey> ProcessKey::of(pid_t pid) {
  const auto stat = stat_if_alive(pid);
  return stat ? std::optional(ProcessKey{pid, stat->started}) : std::nullopt;
}

bool Family::has_mark(pid_t pid) const {
  if (mark_.empty()) return false;
  std::istringstream environment(read_process_file(pid, "environ"));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry == mark_) return true;
  }
  return false;
}

const std::set<ProcessKey>& Family::scan() {
  std::map<ProcessKey, pid_t> parents;
  for (const pid_t pid : all_processes()) {
    const auto stat = pid != getpid() ? stat_if_alive(pid) : std::nullopt;
    if (stat && stat->started >= root_.started) parents[{pid, stat->started}] = stat->parent;
  }
  std::set<ProcessKey> members;
  std::set<ProcessKey> strangers;
  std::set<pid_t> ids;
  for (const auto& [key, parent] : parents) {
    const bool belongs = members_.contains(key) || ids.contains(parent) ||
                         (!strangers_.contains(key) && has_mark(key.pid));
    (belongs ? members : strangers).insert(key);
    if (belongs) ids.insert(key.pid);
  }
  strangers_ = std::move(strangers);
  return members_ = std::move(members);
}

}  // namespace fiberscope
