// What a selected sample counts for in a report: time, or with --alloc and --live, bytes.
#pragma once

#include <cassert>
#include <cstdint>

namespace fiberscope {

struct Weight {
  enum class Unit : std::uint8_t { kNanoseconds, kBytes };

  std::uint64_t value = 0;
  Unit unit = Unit::kNanoseconds;

  // For code that makes sense only of time.
  [[nodiscard]] std::uint64_t ns() const {
    assert(unit == Unit::kNanoseconds);
    return value;
  }

  // A weight of zero takes the unit of what is added to it.
  void operator+=(Weight other) {
    assert(value == 0 || unit == other.unit);
    value += other.value;
    unit = other.unit;
  }
};

}  // namespace fiberscope
