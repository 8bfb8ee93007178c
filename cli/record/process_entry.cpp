#include "process_entry.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/proc_files.hpp"
#include "recording/settings.hpp"

namespace fiberscope {
namespace {

constexpr std::string_view kLibraryName = "libfiberscope-preload";

std::string process_path(pid_t pid, const std::string& name) {
  return process_folder(pid) + "/" + name;
}

std::optional<std::string> variable_in(const std::string& environment, const std::string& name) {
  const std::size_t start = ('\0' + environment).find('\0' + name + '=');
  if (start == std::string::npos) return std::nullopt;
  return environment.c_str() + start + name.size() + 1;
}

// Unlike the memory map and the environment, the names of threads can be read by any user.
bool has_listener_thread(pid_t pid) {
  std::error_code error;
  for (std::filesystem::directory_iterator thread(process_path(pid, "task"), error), end;
       !error && thread != end; thread.increment(error)) {
    const std::string tid = thread->path().filename();
    if (tid != std::to_string(pid) &&
        read_process_file(pid, "task/" + tid + "/comm") == "fiberscope\n") {
      return true;
    }
  }
  return false;
}

// For a process that we may not look into: only an exec can have given it what we lack.
bool has_other_credentials(pid_t pid) {
  const std::string theirs = read_process_file(pid, "status");
  const std::string ours = read_process_file(getpid(), "status");
  const auto line = [](const std::string& status, const char* label) {
    const std::size_t start = std::min(status.find(label), status.size());
    return status.substr(start, status.find('\n', start + 1) - start);
  };
  return !theirs.empty() && geteuid() != 0 &&
         std::ranges::any_of(std::array{"\nUid:", "\nGid:", "\nCapPrm:"}, [&](const char* label) {
           return line(theirs, label) != line(ours, label);
         });
}

// What the kernel told the program when it started it.
std::optional<std::uint64_t> auxiliary_value(const std::string& vector, std::uint64_t type) {
  Elf64_auxv_t entry;
  for (std::size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return std::nullopt;
}

std::optional<Obstacle> obstacle_in_program(pid_t pid) {
  std::array<char, EI_NIDENT> identity{};
  std::ifstream(process_path(pid, "exe"), std::ios::binary).read(identity.data(), EI_NIDENT);
  if (identity[EI_CLASS] == ELFCLASS32) return Obstacle::k32Bit;
  const std::string vector = read_process_file(pid, "auxv");
  if (auxiliary_value(vector, AT_SECURE) == 1U) return Obstacle::kPrivileged;
  // AT_BASE is the loader's address. The loader has none of its own when it is run by name.
  std::error_code ignored;
  const auto program = std::filesystem::read_symlink(process_path(pid, "exe"), ignored);
  if (auxiliary_value(vector, AT_BASE) == 0U && !program.filename().string().starts_with("ld-")) {
    return Obstacle::kStatic;
  }
  return std::nullopt;
}

std::string command_of(pid_t pid) {
  std::string command = read_process_file(pid, "cmdline");
  command.erase(command.find_last_not_of('\0') + 1);
  std::ranges::replace(command, '\0', ' ');
  return command;
}

}  // namespace

std::optional<MissedProcess> find_obstacle(pid_t pid) {
  // This command also runs as a helper that `record` has started for itself.
  if (has_listener_thread(pid) || run_same_program(pid, getpid())) return std::nullopt;
  // A forked child may have the library and, for now, no listener.
  const std::string maps = read_process_file(pid, "maps");
  const std::string environment = read_process_file(pid, "environ");
  const std::optional<std::string> preload = variable_in(environment, "LD_PRELOAD");
  const bool preloads_ours = preload && preload->find(kLibraryName) != std::string::npos;
  const bool has_request = variable_in(environment, RecordRequest::kVariable).has_value();

  std::optional<Obstacle> obstacle;
  if (maps.empty()) {
    if (has_other_credentials(pid)) obstacle = Obstacle::kPrivileged;
  } else if (maps.find(kLibraryName) != std::string::npos) {
    // A program that sets its title writes over all of the environment that /proc shows.
    if (preloads_ours && !has_request) obstacle = Obstacle::kRequestRemoved;
  } else if (const auto in_program = obstacle_in_program(pid)) {
    obstacle = in_program;
  } else if (preloads_ours) {
    // The loader may only be slow, and then the missing variable is what will matter.
    obstacle = has_request ? Obstacle::kNotLoaded : Obstacle::kRequestRemoved;
  } else if (!has_request) {
    obstacle = Obstacle::kEnvironmentCleared;
  } else {
    obstacle =
        preload && !preload->empty() ? Obstacle::kPreloadReplaced : Obstacle::kPreloadRemoved;
  }
  if (!obstacle) return std::nullopt;
  return MissedProcess{pid, command_of(pid), *obstacle, preload.value_or("")};
}

}  // namespace fiberscope
