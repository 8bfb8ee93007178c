// The source files that debug information names, each read once.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace fiberscope {

// With spaces for its tabs, and printable.
std::string without_tabs(std::string_view line);

class SourceFiles {
 public:
  struct File {
    std::string path;  // Where it was found. Empty if it was not.
    std::uint64_t modified_unix_ns = 0;
    std::vector<std::string> lines;
  };

  explicit SourceFiles(std::vector<std::string> directories)
      : directories_(std::move(directories)) {}

  // In each directory, /a/b/c.cpp is looked for as a/b/c.cpp, b/c.cpp and c.cpp. Then at its path.
  const File& find(const std::string& path);

 private:
  std::vector<std::string> directories_;
  std::map<std::string, File> files_;
};

}  // namespace fiberscope
