#include "analysis/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "weigher.hpp"

namespace fiberscope {
namespace {

// The chance that sampling alone gives a comparison any finding.
constexpr double kFalseAlarm = 0.001;

using Estimates = std::map<std::string, Estimate>;

struct Side {
  Estimate all;
  Estimates self;
  Estimates total;
  Estimates task_names;
  double doubtful = 0;  // Running time in which workers may have been waiting for a core.
};

void add_functions(Side& side, Stacks& stacks, const std::map<StackKey, Estimate>& by_stack) {
  struct Function {
    Estimate self;
    Estimate total;
    const StackKey* counted = nullptr;
  };
  std::vector<Function> functions;
  for (const auto& [key, estimate] : by_stack) {
    const auto frames = stacks.frames(key);
    functions.resize(stacks.function_count());
    functions[frames.front().function].self += estimate;
    for (const StackFrame& frame : frames) {
      Function& function = functions[frame.function];
      if (function.counted != &key) function.total += estimate;
      function.counted = &key;
    }
  }
  for (FunctionId id = 0; id < functions.size(); ++id) {
    if (functions[id].self.time > 0) side.self[stacks.name(id)] = functions[id].self;
    if (functions[id].total.time > 0) side.total[stacks.name(id)] = functions[id].total;
  }
}

Side measure(const Selection& selection, const DiffOptions& options, const char* which) {
  const Profile& profile = selection.profile();
  Side side;
  double recorded = 0;
  double dropped = 0;
  for (const Sample& sample : selection.samples()) {
    (sample.dropped() ? dropped : recorded) += static_cast<double>(sample.weight_ns);
  }
  if (recorded == 0) {
    throw UserError(
        fmt::format("the {} recording has no samples to compare (see --states)", which));
  }
  // Scales up for the dropped time, or everything would shrink in the run that dropped more.
  const double scale = (recorded + dropped) / recorded;

  const Weigher weigher(profile);
  Grouper grouper(profile);
  std::map<StackKey, Estimate> by_stack;
  std::map<std::uint64_t, Estimate> by_name;
  for (const Sample& sample : selection.samples()) {
    if (sample.dropped()) continue;
    const Estimate seen = weigher.weigh(sample);
    const Estimate estimate{seen.time * scale, seen.variance * scale * scale,
                            seen.in_system * scale};
    side.all += estimate;
    if (sample.state == SampleState::kRunning) side.doubtful += estimate.time * weigher.doubt();
    by_stack[StackKey::of(sample)] += estimate;
    by_name[grouper.value_of(Dimension::kTaskName, sample)] += estimate;
  }
  for (const auto& [name, estimate] : by_name) {
    side.task_names[grouper.label(Dimension::kTaskName, name)] = estimate;
  }
  Stacks stacks(profile, options.legibility.style());
  add_functions(side, stacks, by_stack);
  return side;
}

// How many standard deviations a change must exceed, and never fewer than three. The chance of a
// false alarm is shared between all rows (Bonferroni).
double threshold_for(std::size_t rows) {
  double deviations = 3;
  while (std::erfc(deviations / std::sqrt(2)) * static_cast<double>(rows) > kFalseAlarm) {
    deviations += 0.01;
  }
  return deviations;
}

class Judge {
 public:
  Judge(const Side& before, const Side& after, const DiffOptions& options)
      : before_(before),
        after_(after),
        least_(options.least_change_percent / 100),
        threshold_(threshold_for(rows_of(before) + rows_of(after))) {}

  [[nodiscard]] Change judge(std::string name, const Estimate& before,
                             const Estimate& after) const {
    // A row's own variance is too low where it had few samples, or none.
    const double mean = (before.time + after.time) / 2;
    const double variance =
        std::max(before.variance + after.variance, mean * (spread_of(before_) + spread_of(after_)));
    const bool grew = after.time > before.time;
    const double noise = std::hypot(
        std::max(threshold_ * std::sqrt(variance), least_ * std::min(before.time, after.time)),
        grew ? doubtful_part(after, after_) : doubtful_part(before, before_));
    Change change{std::move(name), rounded(before.time), rounded(after.time), rounded(noise)};
    if (std::abs(after.time - before.time) <= noise) return change;
    const bool stands_out = grew ? gained_share(before, before_.all, after, after_.all)
                                 : gained_share(after, after_.all, before, before_.all);
    change.verdict = !stands_out ? Verdict::kScaled : grew ? Verdict::kGrew : Verdict::kShrank;
    return change;
  }

  [[nodiscard]] std::vector<Change> judge(Estimates Side::*table) const {
    std::map<std::string_view, std::pair<Estimate, Estimate>> rows;
    for (const auto& [name, estimate] : before_.*table) rows[name].first = estimate;
    for (const auto& [name, estimate] : after_.*table) rows[name].second = estimate;
    std::vector<Change> changes;
    for (const auto& [name, pair] : rows) {
      changes.push_back(judge(std::string(name), pair.first, pair.second));
    }
    std::ranges::stable_sort(changes, std::greater{}, [](const Change& change) {
      return std::pair(change.is_finding(), change.size_ns());
    });
    return changes;
  }

 private:
  static std::size_t rows_of(const Side& side) {
    return side.self.size() + side.total.size() + side.task_names.size();
  }
  // How much of a row's time may have been spent waiting for a core. Such waits may be spread
  // evenly, or gather in the calls that wake or block a thread.
  static double doubtful_part(const Estimate& row, const Side& side) {
    // How many times its even share of the waits a system call may have gathered.
    constexpr double kGathering = 10;
    const double doubt = side.doubtful / side.all.time;
    const double gathered = std::min(1.0, kGathering * doubt) * row.in_system;
    return std::min(side.doubtful, doubt * (row.time - row.in_system) + gathered);
  }
  static double spread_of(const Side& side) { return side.all.variance / side.all.time; }
  // 9e18 is just below the most that llround can return.
  static std::uint64_t rounded(double ns) {
    return static_cast<std::uint64_t>(std::llround(std::min(ns, 9e18)));
  }

  // Whether a row grew against all the others together.
  [[nodiscard]] bool gained_share(const Estimate& from, const Estimate& from_all,
                                  const Estimate& to, const Estimate& to_all) const {
    const double old_share = from.time / from_all.time;
    const double new_share = to.time / to_all.time;
    const double pooled = std::min(1.0, (from.time + to.time) / (from_all.time + to_all.time));
    const auto variance = [&](const Estimate& row, const Estimate& all) {
      const double share = row.time / all.time;
      const double own =
          (1 - share) * (1 - share) * row.variance + share * share * (all.variance - row.variance);
      return std::max(own, pooled * (1 - pooled) * all.variance) / (all.time * all.time);
    };
    // So that equal shares with no variance do not differ by a rounding error.
    constexpr double kRounding = 1e-9;
    const double noise = threshold_ * std::sqrt(variance(from, from_all) + variance(to, to_all));
    return new_share - old_share > noise + kRounding &&
           new_share * (1 - old_share) > (1 + least_) * old_share * (1 - new_share);
  }

  const Side& before_;
  const Side& after_;
  double least_;
  double threshold_;
};

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"grew", "shrank", "scaled", "noise"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::size_t Comparison::finding_count() const {
  std::ptrdiff_t count = 0;
  for (const auto* changes : {&self, &total, &task_names}) {
    count += std::ranges::count_if(*changes, &Change::is_finding);
  }
  return static_cast<std::size_t>(count);
}

Comparison compare(const Selection& before, const Selection& after, const DiffOptions& options) {
  const Side first = measure(before, options, "first");
  const Side second = measure(after, options, "second");
  const Judge judge(first, second, options);
  return {judge.judge("all", first.all, second.all), judge.judge(&Side::self),
          judge.judge(&Side::total), judge.judge(&Side::task_names),
          std::max(first.doubtful / first.all.time, second.doubtful / second.all.time)};
}

}  // namespace fiberscope
