// The times and the texts of markers, and counters as series.
#pragma once

#include "analysis/selection.hpp"

namespace fiberscope {

// Negative before the start of a ring or a rolled file, where Profile::time_ns() gives zero.
std::int64_t signed_time_ns(const Profile& profile, Cycles cycles);
// The whole of an interval, even if it began before a window. Zero for an instant.
std::uint64_t duration_ns(const Profile& profile, const Marker& marker);

// These are printable. A string is bare in the first and quoted in the second: `rows=3 table="a"`.
std::string value_text(const MarkerField& field);
std::string fields_text(const Marker& marker);

// Each value holds until the next. The first may have been set before the time range.
struct Counter {
  struct Point {
    Cycles cycles{};
    std::uint64_t time_ns = 0;  // Not before the time range.
    double value = 0;
  };
  std::string name;
  const ProcessInfo* process = nullptr;  // Null if it is of all.
  std::vector<Point> points;             // At least one.
  std::uint64_t end_ns = 0;              // Of the last value.
};

// By name. Of the filter, only the time range applies.
std::vector<Counter> counters_of(const Selection& selection);
// The same counters, and last an estimate of the bytes that the selected allocations hold, if there
// are any.
std::vector<Counter> counters_and_live_bytes(const Selection& selection);
// Printable, and with the pid if there are several processes.
std::string counter_label(const Selection& selection, const Counter& counter);

}  // namespace fiberscope
