// Markers, counters, zones, labels and phases for C++:
//
//   fiberscope::Label tenant("tenant", request.tenant);
//   fiberscope::Zone zone("checkout");
//   fiberscope::Interval query("query");
//   query.end({{"rows", rows}, {"table", name}});
//
// It is all inline, over fiberscope/markers.h and fiberscope/runtime.h, which document each call.
#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "fiberscope/markers.h"
#include "fiberscope/runtime.h"

namespace fiberscope {

// Text of which only the address is kept. Other text that stays in place can use the C API.
class Literal {
 public:
  template <std::size_t kSize>
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  constexpr Literal(const char (&text)[kSize]) noexcept : text_(text) {}
  template <std::size_t kSize>
  Literal(char (&text)[kSize]) = delete;  // NOLINT(modernize-avoid-c-arrays)
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

 private:
  const char* text_;
};

// A key with an integer, a floating-point number, a bool or text, which must outlive it.
class MarkerItem {
 public:
  // Each member is set in place: to copy a whole field just after making it stalls the processor.
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  MarkerItem(Literal key, T value) noexcept : plain_{key.c_str(), FIBERSCOPE_INTEGER, 0, {0}} {
    if constexpr (std::is_floating_point_v<T>) {
      plain_.type = FIBERSCOPE_NUMBER;
      plain_.value.number = static_cast<double>(value);
    } else {
      if (std::is_same_v<T, bool>) plain_.type = FIBERSCOPE_FLAG;
      plain_.value.integer = static_cast<std::int64_t>(value);
    }
  }
  MarkerItem(Literal key, const char* text) noexcept
      : MarkerItem(key, std::string_view(text != nullptr ? text : "")) {}
  MarkerItem(Literal key, std::string_view text) noexcept
      : plain_{key.c_str(), FIBERSCOPE_TEXT, 0, {0}} {
    plain_.value.text = text.data();
    plain_.length = static_cast<std::uint32_t>(text.substr(0, UINT32_MAX).size());
  }

  static const fiberscope_field* plain(const MarkerItem* items) noexcept {
    return reinterpret_cast<const fiberscope_field*>(items);
  }

 private:
  fiberscope_field plain_;
};
using Payload = std::initializer_list<MarkerItem>;

inline bool markers_on() noexcept { return fiberscope_markers_on() != 0; }

// `flags` may be FIBERSCOPE_WITH_STACK.
[[gnu::always_inline]] inline void mark(const char* name, Payload payload = {},
                                        unsigned flags = 0) noexcept {
  if (markers_on())
    fiberscope_mark(name, MarkerItem::plain(payload.begin()), payload.size(), flags);
}

inline void counter(const char* name, double value) noexcept {
  if (markers_on()) fiberscope_counter(name, value);
}

// From its construction to end() or its destruction. `name` must last as long.
class Interval {
 public:
  explicit Interval(const char* name, unsigned flags = 0) noexcept
      : name_(name),
        flags_(flags),
        begun_(markers_on() ? fiberscope_interval_begin() : fiberscope_interval{}) {}
  Interval(const Interval&) = delete;
  Interval& operator=(const Interval&) = delete;
  [[gnu::always_inline]] ~Interval() { end(); }

  [[gnu::always_inline]] void end(Payload payload = {}) noexcept {
    if (begun_.stamp == 0) return;
    fiberscope_interval_end(std::exchange(begun_, {}), name_, MarkerItem::plain(payload.begin()),
                            payload.size(), flags_);
  }

 private:
  const char* name_;
  unsigned flags_;
  fiberscope_interval begun_;
};

class Zone {
 public:
  explicit Zone(Literal name) noexcept { fiberscope_zone_enter(name.c_str()); }
  Zone(const Zone&) = delete;
  Zone& operator=(const Zone&) = delete;
  ~Zone() { fiberscope_zone_leave(); }
};

// Its destruction puts back the value that the key had.
class Label {
 public:
  Label(Literal key, const char* value) noexcept : key_(key.c_str()) {
    fiberscope_label_get(key_, before_.data(), before_.size());
    fiberscope_label_set(key_, value);
  }
  Label(Literal key, const std::string& value) noexcept : Label(key, value.c_str()) {}
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;
  ~Label() { fiberscope_label_set(key_, before_.data()); }

 private:
  const char* key_;
  std::array<char, FIBERSCOPE_LABEL_BYTES> before_;
};

// A phase is the worker's, so this must not span a switch.
class WorkerPhase {
 public:
  explicit WorkerPhase(Literal name) noexcept : before_(fiberscope_phase(name.c_str())) {}
  WorkerPhase(const WorkerPhase&) = delete;
  WorkerPhase& operator=(const WorkerPhase&) = delete;
  ~WorkerPhase() { fiberscope_phase(before_); }

 private:
  const char* before_;
};

}  // namespace fiberscope
