// For a pass over a whole Profile, such as merging it or cutting off its start, in which a
// forgotten kind of record would be lost or left wrong in silence.
//
// The pass lists its steps in order, each with the kinds that it deals with. Running a list that
// leaves out a kind of recording.proto does not compile, and the error names the kind.
#pragma once

#include <functional>
#include <initializer_list>

#include "recording/format/schema.hpp"

namespace fiberscope {

class RecordKinds {
 public:
  // A kind numbered above 63 fails to compile here, and needs a wider set.
  consteval RecordKinds(std::initializer_list<RecordKind> kinds) {
    for (const RecordKind kind : kinds) bits_ |= bit_of(kind);
  }
  [[nodiscard]] constexpr bool contains(RecordKind kind) const {
    return (bits_ & bit_of(kind)) != 0;
  }

 private:
  static constexpr std::uint64_t bit_of(RecordKind kind) {
    return std::uint64_t{1} << static_cast<std::uint32_t>(kind);
  }

  std::uint64_t bits_ = 0;
};

template <typename Function>
struct PassStep {
  RecordKinds kinds;
  Function run = nullptr;  // Null if they need nothing done. Say why beside it.
};

// Zero, which no kind has, if the steps cover them all.
template <typename Steps>
constexpr RecordKind first_kind_without_step(const Steps& steps) {
  for (const RecordKind kind : kRecordKinds) {
    bool has_step = false;
    for (const auto& step : steps) has_step = has_step || step.kinds.contains(kind);
    if (!has_step) return kind;
  }
  return RecordKind{};
}

template <const auto& kSteps, RecordKind kForgotten = first_kind_without_step(kSteps)>
void run_steps(auto&&... arguments) {
  static_assert(kForgotten == RecordKind{}, "a kind of record has no step; see docs/format.md");
  for (const auto& step : kSteps) {
    if (step.run != nullptr) std::invoke(step.run, arguments...);
  }
}

}  // namespace fiberscope
