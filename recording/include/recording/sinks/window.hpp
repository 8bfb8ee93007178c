// A ring or a rolled file holds only the end of its run, which is called its window. What began
// earlier and lasts into the window, such as a parked task, is carried over to the file's start.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// Makes the profile begin at `origin`, as if the run had. Its samples must have their final
// weights. `for_age` says that a ring's age limit chose the origin. If not, markers from before it
// stay: they were still queued when the previous file ended, so no other file has them.
void cut_before(const Status& origin, bool for_age, Profile& profile);

// In the run's own times and counts, with no window applied, and samples not weighed.
Profile read_profile_as_written(std::string_view bytes);

// The chunks that can take the place of a recording's, in front of its later segments: the open
// samples, the live allocations and the counters' values, with what they refer to.
std::string carry_over(std::string_view recording);

}  // namespace fiberscope
