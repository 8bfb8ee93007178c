// The rows about `fiberscope serve`.
#pragma once

namespace bench {

void cost_of_scrapes();
void memory_over_scrapes();

}  // namespace bench
