// A ring or a rolled file holds the end of a run, and what reaches into that from before.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// Makes the profile begin at `origin`, as if the run had. Samples are not yet weighed.
// Unless that is for their age, earlier markers stay: they were on their way when the last file
// ended, and are in no other.
void cut_before(const Status& origin, bool for_age, Profile& profile);

// In the run's own times and counts, with no window applied, and samples not weighed.
Profile read_profile_as_written(std::string_view bytes);

// The chunks that can take the place of a recording's, in front of its later segments: the open
// samples, the live allocations and the counters' values, with what they refer to.
std::string carry_over(std::string_view recording);

}  // namespace fiberscope
