// Where the process keeps its own recording: in memory, in a file, in a ring or in rolling files.
#pragma once

#include <deque>
#include <memory>

#include "recording/settings.hpp"
#include "recording/sinks/sink.hpp"

namespace fiberscope {

// `path` may be empty, unless files roll.
std::unique_ptr<Sink> make_sink(const Settings& settings, const std::string& path);

// Names files beside a recording by their kind and the time, such as
// a.fscope.part.20260102T030405.678Z.
class DatedFiles {
 public:
  static constexpr std::string_view kPart = ".part.";
  static constexpr std::string_view kStall = ".stall.";

  DatedFiles(const std::string& path, std::string_view kind, std::uint32_t keep)
      : prefix_(path + std::string(kind)), keep_(keep) {}

  [[nodiscard]] std::string next_name() const;
  // Counts the file in, and removes the oldest beyond the limit. No other file is ever removed.
  void add(std::string name);

 private:
  std::string prefix_;
  std::size_t keep_;
  std::deque<std::string> names_;
};

}  // namespace fiberscope
