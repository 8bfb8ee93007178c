#include "rolling_sink.hpp"

#include "recording/sinks/window.hpp"

namespace fiberscope {

RollingSink::RollingSink(const Settings& settings, std::string path)
    : path_(std::move(path)),
      period_(settings.roll_ns),
      most_bytes_(settings.limit_bytes),
      parts_(path_, DatedFiles::kPart, settings.keep_files),
      file_(path_) {}

int RollingSink::append(std::string_view bytes) try {
  tail_ += bytes;
  written_ += bytes.size();
  file_->append_or_give_up(bytes, tail_);
  return 0;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

Sink::Cut RollingSink::due_cut(std::size_t unflushed) const {
  // A cut rewrites all that is carried over, so a segment is at least as large as that, and as
  // this.
  constexpr std::size_t kSmallestSegment = std::size_t{1} << 20;
  if (Clock::now() - began_ >= period_ || written_ + unflushed >= most_bytes_) return Cut::kFile;
  const std::size_t segment = tail_.size() - carried_size_;
  return segment >= std::max(kSmallestSegment, carried_size_) ? Cut::kSegment : Cut::kNone;
}

void RollingSink::cut(Cut due) {
  tail_ = tail_.substr(0, kHeaderBytes) + carry_over(tail_);
  carried_size_ = tail_.size();
  if (due == Cut::kFile) roll();
}

void RollingSink::roll() {
  file_->finish();
  std::string name = parts_.next_name();
  if (rename(path_.c_str(), name.c_str()) == 0) parts_.add(std::move(name));
  file_.emplace(path_);
  began_ = Clock::now();
  written_ = 0;
  file_->append_or_give_up(std::string_view(tail_).substr(0, kHeaderBytes), tail_);
  file_->append_or_give_up(std::string_view(tail_).substr(kHeaderBytes), tail_);
}

}  // namespace fiberscope
