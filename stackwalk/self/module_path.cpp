#include "module_path.hpp"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <string_view>

namespace fiberscope {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

// These two return nothing on failure.
std::string link_target(const std::string& link) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = readlink(link.c_str(), target.data(), target.size());
  return target.substr(0, size > 0 ? static_cast<std::size_t>(size) : 0);
}

std::string real_path(const std::string& name) {
  // Without a buffer, realpath would call the program's allocator.
  std::string room(PATH_MAX, '\0');
  const char* path = realpath(name.c_str(), room.data());
  return path != nullptr ? path : "";
}

std::string hexadecimal(std::uintptr_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

// The kernel's name for the first segment that is still one whole mapping of a file.
std::string kernels_name(std::uintptr_t bias, std::span<const ElfW(Phdr)> headers) {
  const std::uintptr_t mask = getauxval(AT_PAGESZ) - 1;
  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD) continue;
    const std::uintptr_t low = bias + header.p_vaddr;
    std::string target = link_target("/proc/self/map_files/" + hexadecimal(low & ~mask) + "-" +
                                     hexadecimal((low + header.p_filesz + mask) & ~mask));
    if (!target.empty()) return target;
  }
  return {};
}

}  // namespace

std::int64_t MappedFile::modified_ns() const {
  struct stat file {};
  if (stat(link.c_str(), &file) != 0) return 0;
  return file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec;
}

MappedFile find_mapped_file(const std::string& name, std::uintptr_t bias,
                            std::span<const ElfW(Phdr)> headers) {
  const std::string given = name.empty() ? "/proc/self/exe" : name;
  const std::string mapped = kernels_name(bias, headers);
  if (mapped.empty()) {
    const std::string path = real_path(given);
    return {path.empty() ? name : path, path};
  }
  if (!mapped.ends_with(kDeleted)) return {mapped, mapped};

  const std::string former = mapped.substr(0, mapped.size() - kDeleted.size());
  // A link in /proc leads even to a file that has no name.
  if (link_target(given) == mapped) return {former, given};
  // A program may have put a copy in the place of its own code, to have it on huge pages.
  const bool is_descriptor = name.starts_with("/proc/") || name.starts_with("/dev/fd/");
  const std::string path = is_descriptor ? "" : real_path(given);
  return {path.empty() ? former : path, name.empty() && !path.empty() ? given : ""};
}

}  // namespace fiberscope
