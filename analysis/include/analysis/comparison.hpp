// What changed between two recordings, and which changes are more than sampling noise.
#pragma once

#include "analysis/reports.hpp"

namespace fiberscope {

enum class Verdict : std::uint8_t {
  kGrew,
  kShrank,
  kScaled,  // It changed, but no more than all the rest did, as on a slower machine.
  kNoise,
};
std::string_view name_of(Verdict verdict);

struct Change {
  std::string name;
  std::uint64_t before_ns = 0;
  std::uint64_t after_ns = 0;
  std::uint64_t noise_ns = 0;  // The largest difference that chance is allowed.
  Verdict verdict = Verdict::kNoise;

  [[nodiscard]] bool is_finding() const { return verdict <= Verdict::kShrank; }
  [[nodiscard]] std::uint64_t size_ns() const {
    return std::max(before_ns, after_ns) - std::min(before_ns, after_ns);
  }
};

// In each list the findings come first, and then the largest differences.
struct Comparison {
  Change all;
  std::vector<Change> self;
  std::vector<Change> total;
  std::vector<Change> task_names;
  // In the worse recording, the share of the time that the workers' CPU clocks do not account for.
  double doubt = 0;

  [[nodiscard]] std::size_t finding_count() const;
};

struct DiffOptions {
  Legibility legibility;
  double least_change_percent = 10;
  bool json = false;
};

// Throws UserError if either has no recorded sample.
Comparison compare(const Selection& before, const Selection& after, const DiffOptions& options);
void print_diff(Output& out, const Selection& before, const Selection& after,
                const DiffOptions& options);

}  // namespace fiberscope
