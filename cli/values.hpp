// The values of flags, as people type them. Each function throws UserError.
#pragma once

#include <cstdint>
#include <string_view>

#include "recording/events.hpp"

namespace fiberscope {

double parse_number(std::string_view text);
std::uint32_t parse_count(std::string_view text);
// "4096", "64k", "1.5 GiB". Units are powers of 1024.
std::uint64_t parse_bytes(std::string_view text);
// "2.5", "2.5s", "300ms", "10min": to nanoseconds.
std::uint64_t parse_time(std::string_view text);
// "0.25" or "25%": to a fraction.
double parse_share(std::string_view text);
// "25" or "25%".
double parse_percent(std::string_view text);
TaskId parse_task_id(std::string_view text);
// "URG", "SIGPROF", "RTMIN+3" or a number.
int parse_signal(std::string_view text);

}  // namespace fiberscope
