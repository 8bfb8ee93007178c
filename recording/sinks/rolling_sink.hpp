// Streams to a file, and now and then moves that aside and begins another. Each file stands alone.
// One that cannot be written says so in its header, and the next is tried afresh.
#pragma once

#include "recording/sinks/retention.hpp"

namespace fiberscope {

class RollingSink final : public Sink {
 public:
  RollingSink(const Settings& settings, std::string path);

  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override { file_->overwrite_start(bytes); }
  void finish() override { file_->finish(); }
  [[nodiscard]] std::size_t memory_bytes() const override { return tail_.size(); }
  [[nodiscard]] std::string contents() const override { return file_->contents(); }

  [[nodiscard]] bool evicts_old_data() const override { return true; }
  [[nodiscard]] Cut due_cut(std::size_t unflushed) const override;
  void cut(Cut due) override;

 private:
  using Clock = std::chrono::steady_clock;

  void roll();

  std::string path_;
  std::chrono::nanoseconds period_;
  std::uint64_t most_bytes_;
  DatedFiles parts_;
  std::optional<FileSink> file_;
  Clock::time_point began_ = Clock::now();
  std::uint64_t written_ = 0;     // Not counting what the file began with.
  std::string tail_;              // The header, what was carried over, and the current segment.
  std::size_t carried_size_ = 0;  // Of the first two.
};

}  // namespace fiberscope
