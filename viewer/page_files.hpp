// The files under page/, as the build found them.
#pragma once

#include <span>
#include <string_view>

namespace fiberscope {

struct PageFile {
  std::string_view name;  // "timeline/ruler.js"
  std::string_view text;
};

std::span<const PageFile> page_files();

}  // namespace fiberscope
