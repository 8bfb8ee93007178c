// The viewer: one HTML page that holds its own code and data.
#pragma once

#include "analysis/selection.hpp"
#include "analysis/text.hpp"

namespace fiberscope {

// Every page begins with this.
inline constexpr std::string_view kPageMagic = "<!doctype html>\n<!-- fiberscope view -->\n";

struct PageOptions {
  std::vector<std::string> filters;  // Those of the selection, as the user wrote them.
  bool include_source = false;
  std::vector<std::string> source_directories;
};

void write_page(Output& out, const Selection& selection, const PageOptions& options);

}  // namespace fiberscope
