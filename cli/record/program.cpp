#include "program.hpp"

#include <elf.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "../failure.hpp"

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

std::string search_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable != nullptr ? variable : "/bin:/usr/bin");
  std::error_code ignored;
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (is_regular_file(candidate, ignored) && access(candidate.c_str(), X_OK) == 0)
      return candidate;
  }
  throw Failure(Failure::kNotFound,
                "cannot run '" + name + "': command not found" +
                    (fs::is_regular_file(name, ignored) ? "; did you mean ./" + name + "?" : ""));
}

// The loader ignores LD_PRELOAD when starting a program raises its privileges.
void refuse_privileged(const std::string& path, const struct stat& file) {
  const char* kind = nullptr;
  if ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) kind = "is setuid";
  if ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) kind = "is setgid";
  if (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0)
    kind = "has file capabilities";
  if (kind == nullptr) return;
  throw UserError(path + " " + kind +
                  ", so nothing can be preloaded into it. Profile a plain copy of it" +
                  ", or link the fiberscope library into it and use fiberscope::Session");
}

template <typename T>
bool read_at(std::ifstream& file, std::uint64_t offset, T& value) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&value), sizeof value).good();
}

bool names_a_loader(std::ifstream& file, const ElfW(Ehdr) & elf) {
  ElfW(Phdr) segment{};
  for (std::size_t i = 0;
       i < elf.e_phnum && read_at(file, elf.e_phoff + i * sizeof segment, segment); ++i) {
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

void refuse_unloadable(const std::string& path, const struct stat& status) {
  std::ifstream file(path, std::ios::binary);
  ElfW(Ehdr) elf{};
  // A script, or a file that we may run but not read. The kernel will tell.
  if (!read_at(file, 0, elf) || std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) return;
  refuse_privileged(path, status);
  if (elf.e_ident[EI_CLASS] != ELFCLASS64) throw UserError(path + " is not a 64-bit program");
  if (!names_a_loader(file, elf) && !fs::path(path).filename().string().starts_with("ld-")) {
    throw UserError(path +
                    " is linked statically, so nothing can be preloaded into it. Link it "
                    "dynamically. If it only starts the real program, put `env` before it");
  }
}

}  // namespace

std::string find_preloadable_program(const std::string& name) {
  std::string path = search_path(name);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), X_OK) != 0) {
    const int error = errno;
    throw Failure(error == ENOENT ? Failure::kNotFound : Failure::kCannotRun,
                  "cannot run " + path + ": " + errno_text(error));
  }
  if (!S_ISREG(status.st_mode))
    throw Failure(Failure::kCannotRun, "cannot run " + path + ": not a regular file");
  refuse_unloadable(path, status);
  return path;
}

std::string find_library(const char* relative_path) {
  std::string path =
      (fs::read_symlink("/proc/self/exe").parent_path() / relative_path).lexically_normal();
  if (access(path.c_str(), R_OK) != 0) {
    throw UserError("cannot read " + path +
                    ", which is installed with this command: " + errno_text());
  }
  if (path.find(':') != std::string::npos) {
    throw UserError("the loader cannot preload " + path +
                    ": install fiberscope under a path with no colon");
  }
  return path;
}

}  // namespace fiberscope
