// Runs rivals in turn, and prints their figures side by side.
#pragma once

#include <functional>
#include <map>

#include "support/process.hpp"

namespace bench {

using fiberscope::test::built;
using fiberscope::test::built_library;
using fiberscope::test::Words;
using fiberscope::test::operator+;

using Figures = std::map<std::string, double>;
// One run. Null stands for a peer that is not installed.
using Rival = std::function<Figures()>;

// The command's "name value" lines, and `seconds` for all of it. Throws if it fails.
Rival command(const Words& words, const Words& environment = {});
// `ns` for each item of one Google Benchmark case.
Rival micro(const Words& program, const std::string& name);
Rival if_installed(const Words& check, Rival rival);

// One figure, from each run. Empty if the rival is not installed.
class Series {
 public:
  explicit Series(std::vector<double> values = {});
  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] double median() const;
  // Each value less the other's median.
  Series operator-(const Series& baseline) const;
  // "median unit (lowest to highest)".
  [[nodiscard]] std::string text(const std::string& unit) const;

 private:
  std::vector<double> values_;
};

class Runs {
 public:
  Series operator[](const std::string& figure) const;
  std::vector<Figures> each;
};

std::map<std::string, Runs> interleave(int repeats, const std::map<std::string, Rival>& rivals);

struct Target {
  enum class Kind { kNone, kAtMost, kAtLeast } kind = Kind::kNone;
  double bound = 0;
};
inline Target at_most(double bound) { return {Target::Kind::kAtMost, bound}; }
inline Target at_least(double bound) { return {Target::Kind::kAtLeast, bound}; }

// Rows of a Markdown table.
void print_heading();
void print_value(const std::string& work, const Series& ours, const std::string& unit,
                 Target target = {});
void print_ratio(const std::string& work, const Series& ours, const std::string& baseline_name,
                 const Series& baseline, const std::string& unit, Target target = {});

}  // namespace bench
