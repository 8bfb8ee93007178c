// The server's own load, so that there is something to profile.
#pragma once

#include <chrono>
#include <cstdint>

namespace example {

// Sends requests one after another until the deadline. Returns how many were answered.
unsigned send_requests(std::uint16_t port, unsigned seed,
                       std::chrono::steady_clock::time_point deadline);

}  // namespace example
