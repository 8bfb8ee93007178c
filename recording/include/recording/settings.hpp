// How to sample, as the API and `fiberscope record` both ask for it.
#pragma once

#include <chrono>
#include <csignal>

#include "recording/thread_mask.hpp"

namespace fiberscope {

inline constexpr std::uint32_t kDeepestWalk = 16384;

struct Settings {
  double rate_hz = 1000;
  ThreadMask threads;
  bool all_tasks = false;
  bool skip_stale_sticky = false;
  bool capture_inline = false;
  bool shuffle = false;
  std::uint32_t max_depth = 256;
  double task_budget = 0.1;  // The share of one core that walking changed tasks may take.
  std::uint64_t limit_bytes = std::uint64_t{256} << 20;
  int signal = SIGURG;

  std::uint64_t run = 0;
  // Nothing is written before this. A run that ends sooner and made no fiber leaves no trace.
  std::chrono::milliseconds first_flush{0};

  [[nodiscard]] std::chrono::nanoseconds period() const {
    return std::chrono::nanoseconds(static_cast<std::int64_t>(1e9 / rate_hz + 0.5));
  }
};

// Throws UserError on a value that is out of range.
void check(const Settings& settings);

// What `fiberscope record` tells the library that it preloads, and so every process of the program.
struct RecordRequest {
  static constexpr const char* kVariable = "FIBERSCOPE_RECORD";

  Settings settings;
  int first_pid = 0;  // This process writes `path`; any other adds its pid to the name.
  std::string path;

  [[nodiscard]] std::string encode() const;
  // Throws UserError.
  static RecordRequest decode(std::string_view text);
};

}  // namespace fiberscope
