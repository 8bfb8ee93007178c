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
  constexpr Literal(const char (&text)[kSize]) noexcept
      : text_(text) {}  // NOLINT(modernize-avoid-c-arrays)
  template <std::size_t kSize>
  Literal(char (&text)[kSize]) = delete;  // NOLINT(modernize-avoid-c-arrays)
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

 private:
  const char* text_;
};

// A key with an integer, a floating-point number, a bool or text, which must outlive it.
class MarkerItem {
 public:
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  MarkerItem(Literal key, T value) noexcept {
    if constexpr (std::is_same_v<T, bool>) {
      plain_ = fiberscope_flag(key.c_str(), value ? 1 : 0);
    } else if constexpr (std::is_integral_v<T>) {
      plain_ = fiberscope_integer(key.c_str(), static_cast<std::int64_t>(value));
    } else {
      plain_ = fiberscope_number(key.c_str(), static_cast<double>(value));
    }
  }
  MarkerItem(Literal key, const char* text) noexcept : plain_(fiberscope_text(key.c_str(), text)) {}
  MarkerItem(Literal key, std::string_view text) noexcept : MarkerItem(key, "") {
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
