#include "perf_map.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <filesystem>
#include <limits>
#include <memory>
#include <utility>

#include "base/proc_files.hpp"

namespace fiberscope {
namespace {

constexpr std::int64_t kSecondNs = 1'000'000'000;

// When the recorded process can have written its map, in Unix time.
struct WritingTime {
  std::int64_t from_ns = 0;
  std::int64_t until_ns = std::numeric_limits<std::int64_t>::max();
  bool is_running = false;
};

std::int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

// `process` is a folder of /proc. Nothing if there is no such process.
std::optional<std::int64_t> process_start_ns(const std::string& process) {
  const auto stat = read_process_stat(process);
  if (!stat) return std::nullopt;
  const auto ticks = static_cast<std::int64_t>(stat->started);
  return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
         ticks * (kSecondNs / sysconf(_SC_CLK_TCK));
}

// The recorded process's folder of /proc, if it is still running.
std::optional<std::string> find_process(const Profile& profile, const std::string& root) {
  // A recording that a process made in a container has the pid that it has there.
  if (root.starts_with("/proc/") && root.ends_with("/root")) return root.substr(0, root.rfind('/'));
  const std::string process = fmt::format("/proc/{}", profile.header.pid);
  std::error_code ignored;
  if (!root.empty() && !std::filesystem::equivalent(root, process + "/root", ignored)) return {};
  const auto start = process_start_ns(process);
  const auto recorded = static_cast<std::int64_t>(profile.run.start_unix_ns + kSecondNs);
  return start && *start <= recorded ? std::optional(process) : std::nullopt;
}

WritingTime writing_time(const Profile& profile, const std::optional<std::string>& process) {
  // File times are coarse, and a library's constructor may run before the recording begins.
  constexpr std::int64_t kEarlyNs = 2 * kSecondNs;
  // Some runtimes write the map as they exit.
  constexpr std::uint64_t kLateNs = 60 * kSecondNs;
  if (const auto start = process ? process_start_ns(*process) : std::nullopt) {
    return {.from_ns = *start - kEarlyNs, .is_running = true};
  }
  const std::uint64_t start_ns = profile.run.start_unix_ns;
  if (start_ns == 0) return {};
  WritingTime time{.until_ns =
                       static_cast<std::int64_t>(start_ns + profile.duration_ns() + kLateNs)};
  // Only `record` is known to have begun with the process.
  if (profile.header.run != 0) {
    time.from_ns = static_cast<std::int64_t>(start_ns - profile.skipped_ns - kEarlyNs);
  }
  return time;
}

// Empty if the file may be used.
std::string_view objection_to(const struct statx& file, WritingTime time) {
  const auto ns = [](statx_timestamp stamp) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(stamp.tv_sec) * kSecondNs +
                                     stamp.tv_nsec);
  };
  // Anyone can write to /tmp. Root profiles the processes of other users.
  if (geteuid() != 0 && file.stx_uid != 0 && file.stx_uid != geteuid()) {
    return "belongs to another user";
  }
  if (ns(file.stx_mtime) < time.from_ns) return "is older than the process";
  if ((file.stx_mask & STATX_BTIME) != 0 && ns(file.stx_btime) > time.until_ns) {
    return "was made after the recording";
  }
  return {};
}

// Takes a number and the blanks after it off the front of `line`.
std::optional<std::uint64_t> take_hexadecimal(std::string_view& line) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number, 16);
  line.remove_prefix(static_cast<std::size_t>(end - line.data()));
  const std::size_t next = line.find_first_not_of(" \t");
  if (error != std::errc() || next == 0 || next == std::string_view::npos) return std::nullopt;
  line.remove_prefix(next);
  return number;
}

// Memory for code is used again, so a later line overrides an earlier one.
void read_lines(std::FILE* file, const std::vector<std::uint64_t>& addresses, bool is_growing,
                std::map<std::uint64_t, std::string>& names) {
  constexpr int kLongestLine = 16384;  // The rest of a longer one is passed over.
  std::vector<char> buffer(kLongestLine);
  for (bool begins_line = true; std::fgets(buffer.data(), kLongestLine, file) != nullptr;) {
    std::string_view line = buffer.data();
    if (line.empty()) return;  // A zero: the file is not text from here on.
    if (!std::exchange(begins_line, line.ends_with('\n'))) continue;
    if (!begins_line && is_growing && std::feof(file) != 0) return;  // It is being written.
    line = line.substr(0, line.find_first_of("\r\n"));
    const auto start = take_hexadecimal(line);
    const auto size = take_hexadecimal(line);
    if (!start || !size) continue;
    for (auto address = std::ranges::lower_bound(addresses, *start);
         address != addresses.end() && *address - *start < *size; ++address) {
      names[*address] = line;
    }
  }
}

}  // namespace

GeneratedNames read_perf_map(const Profile& profile, const std::string& root,
                             const std::vector<std::uint64_t>& addresses) {
  const std::optional<std::string> process = find_process(profile, root);
  const WritingTime time = writing_time(profile, process);
  std::vector<std::string> paths;
  if (const auto own_id = process ? pid_in_own_namespace(*process) : std::nullopt) {
    paths.push_back(fmt::format("{}/root/tmp/perf-{}.map", *process, *own_id));
  }
  // A root in /proc ends with its process, which most often shared ours.
  const bool has_lost_root = root.starts_with("/proc/") && !time.is_running;
  paths.push_back(fmt::format("{}/tmp/perf-{}.map", has_lost_root ? "" : root, profile.header.pid));

  GeneratedNames names;
  for (const std::string& path : paths) {
    // Looked at before it is opened, because opening a device or a pipe can block or act.
    struct statx status {};
    if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
              &status) != 0 ||
        !S_ISREG(status.stx_mode)) {
      continue;
    }
    if (const std::string_view objection = objection_to(status, time); !objection.empty()) {
      names.refusal = fmt::format("{} {}", path, objection);
      continue;
    }
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
        fdopen(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), "r"),
        std::fclose);
    names.refusal = file ? "" : path + " cannot be read";
    if (!file) continue;
    read_lines(file.get(), addresses, time.is_running, names.by_address);
    break;
  }
  return names;
}

}  // namespace fiberscope
