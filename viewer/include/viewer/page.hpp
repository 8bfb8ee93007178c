// The viewer: one HTML page that holds its own code and data.
#pragma once

#include "analysis/selection.hpp"
#include "analysis/text.hpp"

namespace fiberscope {

// Every page begins with this.
inline constexpr std::string_view kPageMagic = "<!doctype html>\n<!-- fiberscope view -->\n";

void write_page(Output& out, const Selection& selection);

}  // namespace fiberscope
