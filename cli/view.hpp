#pragma once

#include "reading.hpp"
#include "viewer/page.hpp"

namespace fiberscope {

struct ViewRequest {
  std::string path;  // Beside the recording if empty.
  bool no_open = false;
  PageOptions page;
};

// Writes the page, and opens it where there is a browser. Throws UserError.
void run_view(const Source& source, const ViewRequest& request);

}  // namespace fiberscope
