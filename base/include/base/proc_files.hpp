// What /proc says of other processes. It allocates, so it is not for the listener or a handler.
// Each `process` is a folder of /proc, as process_folder() gives it.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace fiberscope {

inline std::string process_folder(pid_t pid) { return "/proc/" + std::to_string(pid); }

// The whole of the file, or as much as could be read. Not through a stream, which may throw when
// the process ends in the middle.
inline std::string read_process_file(const std::string& process, const std::string& name) {
  std::string text;
  const int file = open((process + "/" + name).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  std::array<char, 4096> part;
  for (ssize_t size = 0; (size = read(file, part.data(), part.size())) > 0;) {
    text.append(part.data(), static_cast<std::size_t>(size));
  }
  close(file);
  return text;
}

inline std::string read_process_file(pid_t pid, const std::string& name) {
  return read_process_file(process_folder(pid), name);
}

struct ProcessStat {
  char state = 0;
  pid_t parent = 0;
  long threads = 0;
  std::uint64_t started = 0;  // In clock ticks since the boot.
  std::string image;          // That, and where its code, stack and data lie. An exec changes it.
};

// Nothing if there is no such process. Fields are numbered as in proc(5).
inline std::optional<ProcessStat> read_process_stat(const std::string& process) {
  const std::string text = read_process_file(process, "stat");
  // The name before it may have any character.
  const std::size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  std::istringstream rest(text.substr(name_end + 1));
  const std::vector<std::string> words{std::istream_iterator<std::string>(rest), {}};
  const auto field = [&](std::size_t at) { return at - 3 < words.size() ? words[at - 3] : ""; };
  const auto number = [&](std::size_t at) { return std::strtol(field(at).c_str(), nullptr, 10); };
  return ProcessStat{
      field(3)[0], static_cast<pid_t>(number(4)), number(20),
      static_cast<std::uint64_t>(number(22)),
      field(22) + " " + field(26) + " " + field(27) + " " + field(28) + " " + field(45)};
}

// What getpid() gives that process: the last of its ids, one for each PID namespace that it is in.
inline std::optional<pid_t> pid_in_own_namespace(const std::string& process) {
  std::istringstream status(read_process_file(process, "status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NSpid:")) return std::stoi(line.substr(line.find_last_of(" \t") + 1));
  }
  return std::nullopt;
}

inline bool run_same_program(pid_t one, pid_t other) {
  std::error_code hidden;
  return std::filesystem::equivalent(process_folder(one) + "/exe", process_folder(other) + "/exe",
                                     hidden);
}

inline std::set<pid_t> all_processes() {
  std::set<pid_t> pids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const long pid = std::strtol(entry->path().filename().c_str(), nullptr, 10);
    if (pid > 0) pids.insert(static_cast<pid_t>(pid));
  }
  return pids;
}

}  // namespace fiberscope
