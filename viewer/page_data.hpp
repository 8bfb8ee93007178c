// What the page knows of a recording. page/data/recording.js is the other side.
#pragma once

#include "viewer/page.hpp"

namespace fiberscope {

// JSON that is safe inside a script element: every text in it is base64. See table.hpp.
void write_page_data(Output& out, const Selection& selection, const PageOptions& options);

}  // namespace fiberscope
