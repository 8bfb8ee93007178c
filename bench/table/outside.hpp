// Groups of rows about a process that has no fiberscope in it.
#pragma once

namespace bench {

void listing_from_outside();
void holding_from_outside();

}  // namespace bench
