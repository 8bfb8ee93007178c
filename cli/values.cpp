#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>

namespace fiberscope {
namespace {

using Units = std::map<std::string, double>;

std::string folded(std::string_view text) {
  std::string lower;
  for (const char c : text) {
    if (std::isspace(static_cast<unsigned char>(c)) == 0) {
      lower += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
  }
  return lower;
}

double parse_quantity(std::string_view text, const Units& units, double most,
                      std::string_view expected) {
  const std::string_view digits = text.substr(std::min(text.size(), text.find_first_not_of(' ')));
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  const auto unit = units.find(folded({end, digits.end()}));
  if (error != std::errc{} || unit == units.end() ||
      !(value >= 0 && value * unit->second <= most)) {
    throw UserError(fmt::format("'{}' is not {}", text, expected));
  }
  return value * unit->second;
}

// Below 2^63, so that every accepted value converts to an integer.
constexpr double kLargest = 1e18;

}  // namespace

double parse_number(std::string_view text) {
  return parse_quantity(text, {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}}, kLargest,
                        "a number, such as 1000 or 2.5k");
}

std::uint32_t parse_count(std::string_view text) {
  const double value = parse_quantity(text, {{"", 1}}, UINT32_MAX, "a count");
  if (value != std::floor(value)) throw UserError(fmt::format("'{}' is not a whole number", text));
  return static_cast<std::uint32_t>(value);
}

std::uint64_t parse_bytes(std::string_view text) {
  Units units = {{"", 1}, {"b", 1}};
  double size = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    size *= 1024;
    units.insert({{prefix, size}, {prefix + "b", size}, {prefix + "ib", size}});
  }
  return static_cast<std::uint64_t>(parse_quantity(text, units, kLargest, "a size, such as 64M"));
}

std::uint64_t parse_time(std::string_view text) {
  const Units units = {{"", 1e9},   {"s", 1e9},    {"ms", 1e6},   {"us", 1e3},   {"ns", 1},
                       {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  return static_cast<std::uint64_t>(
      std::llround(parse_quantity(text, units, kLargest, "a time, such as 2.5 or 300ms")));
}

double parse_share(std::string_view text) {
  return parse_quantity(text, {{"", 1}, {"%", 0.01}}, 1, "a share, such as 0.25 or 25%");
}

double parse_percent(std::string_view text) {
  return parse_quantity(text, {{"", 1}, {"%", 1}}, 100, "a percentage from 0 to 100");
}

TaskId parse_task_id(std::string_view text) {
  std::uint64_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  if (error != std::errc{} || end != text.end() || id == 0) {
    throw UserError(fmt::format("'{}' is not a task's id", text));
  }
  return TaskId{id};
}

int parse_signal(std::string_view text) {
  std::string name = folded(text);
  if (name.starts_with("sig")) name.erase(0, 3);
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    const char* known = sigabbrev_np(signal);
    if (name == std::to_string(signal) || (known != nullptr && name == folded(known)) ||
        (signal == SIGRTMIN && name == "rtmin") ||
        name == fmt::format("rtmin+{}", signal - SIGRTMIN)) {
      return signal;
    }
  }
  throw UserError(fmt::format("'{}' is not a signal", text));
}

}  // namespace fiberscope
