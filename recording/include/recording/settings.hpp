// How to sample, as the API and `fiberscope record` both ask for it.
#pragma once

#include <chrono>
#include <cmath>
#include <csignal>

#include "recording/thread_mask.hpp"

namespace fiberscope {

// The most that --depth may be. Readers take a deeper stack for damage.
inline constexpr std::uint32_t kDeepestWalk = 16384;
// The same as Go's heap profiler.
inline constexpr std::uint64_t kUsualAllocInterval = std::uint64_t{512} << 10;
inline constexpr std::uint64_t kUsualRingBytes = std::uint64_t{16} << 20;

struct Settings {
  double rate_hz = 1000;
  ThreadMask threads;
  bool all_tasks = false;
  bool skip_stale_sticky = false;
  bool capture_inline = false;
  bool capture_timer = false;  // It goes before `capture_inline`.
  bool shuffle = false;
  bool trace = false;
  bool spawn_stacks = false;
  std::uint32_t max_depth = 256;
  double task_budget = 0.1;  // The share of one core that walking changed tasks may take.
  std::uint64_t limit_bytes = std::uint64_t{256} << 20;
  int signal = SIGURG;
  bool markers = true;
  std::uint64_t alloc_interval = 0;  // Zero leaves allocations alone.

  // How the process keeps its own recording. Zero turns each of the first four off.
  std::uint64_t ring_bytes = 0;
  std::uint64_t ring_age_ns = 0;
  std::uint64_t roll_ns = 0;
  std::uint64_t stall_ns = 0;                      // A turn this long causes a snapshot,
  std::uint64_t snapshot_gap_ns = 10'000'000'000;  // unless the last was this recent.
  std::uint32_t keep_files = 10;                   // Of rolled files, and of snapshots.

  std::uint64_t run = 0;
  // Nothing is written before this. A run that ends sooner and made no fiber leaves no trace.
  std::chrono::milliseconds first_flush{0};

  [[nodiscard]] bool has_ring() const {
    return ring_bytes != 0 || ring_age_ns != 0 || stall_ns != 0;
  }
  [[nodiscard]] std::chrono::nanoseconds period() const {
    return std::chrono::nanoseconds(std::llround(1e9 / rate_hz));
  }
};

// Throws UserError on a value that is out of range.
void check(const Settings& settings);

// What a client of the control socket asks a live process for. Of the settings, only those in the
// ControlRequest message of recording.proto are sent.
struct ControlRequest {
  // The longest that a process accepts. All but the thread mask takes about 100 bytes.
  static constexpr std::size_t kMostBytes = 16384;

  Settings settings;
  std::chrono::nanoseconds duration{};  // Zero: one round.

  [[nodiscard]] std::string encode() const;
  // Throws UserError.
  static ControlRequest decode(std::string_view message);
};

// What `fiberscope record` or `run` tells the library that it preloads, and so every process of the
// program.
struct RecordRequest {
  static constexpr const char* kVariable = "FIBERSCOPE_RECORD";
  // The number of the signal that asks for a report.
  static constexpr const char* kReportVariable = "FIBERSCOPE_RECORD_REPORT_ON";

  Settings settings;
  bool sample = true;  // If not, the process only waits to be asked.
  int first_pid = 0;   // This process writes `path`; any other adds its pid to the name.
  std::string path;

  [[nodiscard]] std::string encode() const;
  // Throws UserError.
  static RecordRequest decode(std::string_view text);
};

}  // namespace fiberscope
