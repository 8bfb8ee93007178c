// What a recording cannot know because its program was read from outside, live or in a core file.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// Whether the way in which the program parks its tasks was recognised.
bool shows_parked_fibers(const Profile& profile);
// As blind_spots_of() gives them.
std::vector<std::string> outside_blind_spots(const Profile& profile);

}  // namespace fiberscope
