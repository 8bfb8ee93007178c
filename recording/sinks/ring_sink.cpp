#include "ring_sink.hpp"

#include "../format/bookkeeping.hpp"
#include "recording/format/plain.hpp"
#include "recording/sinks/window.hpp"

namespace fiberscope {
namespace {

// More would evict in finer steps, and describe the same stacks more often.
constexpr std::size_t kSegments = 8;

}  // namespace

RingSink::RingSink(const Settings& settings, const std::string& path)
    : room_(settings.ring_bytes != 0 ? settings.ring_bytes : kUsualRingBytes),
      age_(settings.ring_age_ns) {
  if (!path.empty()) file_.emplace(path);
}

int RingSink::append(std::string_view bytes) try {
  if (header_.empty()) {
    header_ = bytes;
    if (file_) file_->append_or_give_up(opening(), header_);
  } else {
    segments_.back().bytes += bytes;
    size_ += bytes.size();
    if (file_) file_->append_or_give_up(bytes, header_);
  }
  return 0;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

std::string RingSink::opening() const {
  // The reader applies the age, so that what has expired can wait to be evicted.
  return header_ + chunk_of(WindowRecord{.last_ns = static_cast<std::uint64_t>(age_.count())});
}

std::string RingSink::contents() const {
  std::string whole = opening();
  whole.reserve(whole.size() + memory_bytes());
  whole += carried_;
  for (const Segment& segment : segments_) whole += segment.bytes;
  return whole;
}

void RingSink::finish() {
  if (!file_ || header_.empty()) return;
  try {
    if (file_->has_given_up() || !carried_.empty()) file_->replace_or_give_up(contents(), header_);
  } catch (const std::bad_alloc&) {
    // What was streamed stays.
  }
  file_->finish();
}

Sink::Cut RingSink::due_cut(std::size_t unflushed) const {
  const Segment& last = segments_.back();
  const bool is_old = age_.count() != 0 && Clock::now() - last.began >= age_ / 2;
  // A segment is cut at three quarters of its share, since the writer may add more before it asks.
  const bool is_full = last.bytes.size() + unflushed >= room_ / kSegments * 3 / 4;
  return is_old || is_full ? Cut::kSegment : Cut::kNone;
}

void RingSink::cut(Cut /*due*/) {
  segments_.back().bytes.shrink_to_fit();
  segments_.emplace_back();
  // What is carried over may have grown, and then more has to go.
  while (std::size_t count = count_to_evict()) {
    std::string evicted = header_ + carried_;
    for (; count > 0; --count) {
      evicted += segments_.front().bytes;
      size_ -= segments_.front().bytes.size();
      segments_.pop_front();
    }
    carried_ = carry_over(evicted);
  }
  // If this fails, the file that was there goes no further, and so stays bounded.
  if (file_ && (file_->has_given_up() || file_->size() >= 2 * std::max(room_, memory_bytes())))
    file_->replace_or_give_up(contents(), header_);
}

std::size_t RingSink::count_to_evict() const {
  // However many tasks are parked, half the ring is for history. One segment's worth stays free.
  const std::size_t allowed = room_ - std::min(carried_.size(), room_ / 2) - room_ / kSegments;
  const Clock::time_point now = Clock::now();
  std::size_t count = 0;
  std::size_t evicted = 0;
  for (; count + 1 < segments_.size(); ++count) {
    const bool expired = age_.count() != 0 && now - segments_[count + 1].began > age_;
    if (!expired && size_ - evicted <= allowed) break;
    evicted += segments_[count].bytes.size();
  }
  // Evicting takes time in proportion to what is carried, so age alone waits until it is worth
  // that.
  return size_ > allowed || evicted >= carried_.size() / 2 ? count : 0;
}

}  // namespace fiberscope
