// Keeps the newest segments in memory. The oldest give way to what is carried over from them.
//
// If it has a path, it streams there too, so that a killed program leaves what led up to its end.
// That file is cut back to the ring when it is twice as large, and at the finish.
#pragma once

#include <deque>

#include "recording/settings.hpp"
#include "recording/sinks/sink.hpp"

namespace fiberscope {

class RingSink final : public Sink {
 public:
  RingSink(const Settings& settings, const std::string& path);

  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override { header_ = bytes; }
  void finish() override;
  [[nodiscard]] std::size_t memory_bytes() const override { return carried_.size() + size_; }
  [[nodiscard]] std::string contents() const override;

  [[nodiscard]] bool evicts_old_data() const override { return true; }
  [[nodiscard]] Cut due_cut(std::size_t unflushed) const override;
  void cut(Cut due) override;

 private:
  using Clock = std::chrono::steady_clock;
  struct Segment {
    std::string bytes;
    Clock::time_point began = Clock::now();
  };

  [[nodiscard]] std::size_t count_to_evict() const;
  [[nodiscard]] std::string opening() const;

  std::size_t room_;
  std::chrono::nanoseconds age_;  // Zero: any.
  std::optional<FileSink> file_;
  std::string header_;
  std::string carried_;
  std::deque<Segment> segments_{1};  // The last is being written.
  std::size_t size_ = 0;             // Of the segments.
};

}  // namespace fiberscope
