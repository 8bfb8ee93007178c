#include "analysis/source_files.hpp"

#include <sys/stat.h>

#include <fstream>

#include "analysis/text.hpp"

namespace fiberscope {
namespace {

// The path comes from a recording, and may name a pipe, a device or something huge.
bool read_source(const std::string& path, SourceFiles::File& file) {
  constexpr off_t kLargest = off_t{64} << 20;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
      status.st_size > kLargest) {
    return false;
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) return false;
  file.path = path;
  file.modified_unix_ns = static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                          static_cast<std::uint64_t>(status.st_mtim.tv_nsec);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (file.lines.empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    file.lines.push_back(line);
  }
  return true;
}

}  // namespace

std::string without_tabs(std::string_view line) {
  constexpr std::size_t kTabStop = 4;
  std::string text;
  for (const char c : line) {
    c == '\t' ? text.append(kTabStop - text.size() % kTabStop, ' ') : text += c;
  }
  return printable(text);
}

const SourceFiles::File& SourceFiles::find(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  File& file = entry->second;
  if (!is_new) return file;
  const std::string rooted = path.starts_with('/') ? path : "/" + path;
  for (const std::string& directory : directories_) {
    for (std::size_t at = 0; at != std::string::npos; at = rooted.find('/', at + 1)) {
      if (read_source(directory + rooted.substr(at), file)) return file;
    }
  }
  read_source(path, file);
  return file;
}

}  // namespace fiberscope
