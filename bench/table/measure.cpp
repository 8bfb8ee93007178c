#include "measure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace bench {
namespace {

std::string number(double value) {
  return std::abs(value) < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string output_of(const Words& words, const Words& environment = {}) {
  const auto result = fiberscope::test::run(words, environment);
  if (result.status != 0) throw std::runtime_error(words.front() + " failed: " + result.err);
  return result.out;
}

std::string verdict(double value, Target target, const std::string& unit) {
  if (target.kind == Target::Kind::kNone) return "";
  const bool most = target.kind == Target::Kind::kAtMost;
  const bool met = most ? value <= target.bound : value >= target.bound;
  return fmt::format("{} {}{}: {}", most ? "≤" : "≥", number(target.bound), unit,
                     met ? "met" : "**missed**");
}

void print_row(const Words& cells) {
  fmt::print("| {} |\n", fmt::join(cells, " | "));
  std::fflush(stdout);
}

}  // namespace

Rival command(const Words& words, const Words& environment) {
  return [=] {
    const auto start = std::chrono::steady_clock::now();
    std::istringstream lines(output_of(words, environment));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    Figures figures = {{"seconds", taken.count()}};
    for (std::string line, name; std::getline(lines, line);) {
      if (double value = 0; std::istringstream(line) >> name >> value) figures[name] = value;
    }
    return figures;
  };
}

Rival micro(const Words& program, const std::string& name) {
  return [=] {
    const std::string json =
        output_of(program + Words{"--benchmark_filter=^" + name + "(/|$)",
                                  "--benchmark_format=json", "--benchmark_min_time=0.2"});
    const std::string key = "\"items_per_second\":";
    return Figures{{"ns", 1e9 / std::stod(json.substr(json.find(key) + key.size()))}};
  };
}

Rival if_installed(const Words& check, Rival rival) {
  return fiberscope::test::run(Words{"env"} + check).status == 0 ? std::move(rival) : nullptr;
}

Series::Series(std::vector<double> values) : values_(std::move(values)) {
  std::ranges::sort(values_);
}

double Series::median() const {
  return (values_.at((values_.size() - 1) / 2) + values_.at(values_.size() / 2)) / 2;
}

Series Series::operator-(const Series& baseline) const {
  Series less = *this;
  for (double& value : less.values_) value -= baseline.median();
  return less;
}

std::string Series::text(const std::string& unit) const {
  if (empty()) return "not installed";
  return fmt::format("{}{} ({} to {})", number(median()), unit, number(values_.front()),
                     number(values_.back()));
}

Series Runs::operator[](const std::string& figure) const {
  std::vector<double> values;
  for (const Figures& figures : each) values.push_back(figures.at(figure));
  return Series(values);
}

std::map<std::string, Runs> interleave(int repeats, const std::map<std::string, Rival>& rivals) {
  std::map<std::string, Runs> runs;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (const auto& [name, rival] : rivals) {
      if (rival) runs[name].each.push_back(rival());
    }
  }
  return runs;
}

void print_heading() {
  print_row({"Work", "fiberscope", "Baseline", "Ratio", "Target"});
  print_row(Words(5, "---"));
}

void print_value(const std::string& work, const Series& ours, const std::string& unit,
                 Target target) {
  print_row({work, ours.text(unit), "", "", verdict(ours.median(), target, unit)});
}

void print_ratio(const std::string& work, const Series& ours, const std::string& baseline_name,
                 const Series& baseline, const std::string& unit, Target target) {
  Words cells = {work, ours.text(unit), baseline_name + ": " + baseline.text(unit), "", ""};
  if (!baseline.empty()) {
    const double ratio = ours.median() / baseline.median();
    cells[3] = number(ratio) + "x";
    cells[4] = verdict(ratio, target, "x");
  }
  print_row(cells);
}

}  // namespace bench
