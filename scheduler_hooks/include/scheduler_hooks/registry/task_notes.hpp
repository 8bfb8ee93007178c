// A task's zones and labels. Only the task itself changes them, and its creator before it exists.
//
// Anyone may copy them at any moment, the task's own signal handler included, and is told if the
// copy is torn. Async-signal-safe, but for set_label().
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/relaxed.hpp"
#include "base/sequence_lock.hpp"

namespace fiberscope {

// Keys and values in turn, each ended by a zero byte, up to an empty key.
class PackedLabels {
 public:
  static constexpr std::size_t kWords = 30;
  using Text = std::array<char, kWords * sizeof(std::uint64_t)>;

  // Returns how many words it wrote.
  std::size_t copy_to(std::uint64_t* out) const noexcept {
    const std::size_t count = size_.get();
    for (std::size_t i = 0; i < count; ++i) out[i] = words_[i].get();
    return count;
  }
  [[nodiscard]] bool empty() const noexcept { return size_.get() == 0; }
  [[nodiscard]] Text text() const noexcept;
  void assign(const Text& text, std::size_t bytes) noexcept;
  void assign(const PackedLabels& other) noexcept;
  void clear() noexcept { size_.set(0); }

 private:
  Relaxed<std::size_t> size_;
  std::array<Relaxed<std::uint64_t>, kWords> words_;
};

// Calls visit(key, value) for each label in the text of a PackedLabels.
template <typename Visit>
void for_each_label(std::string_view text, Visit visit) {
  const auto take = [&] {
    const std::string_view part = text.substr(0, text.find('\0'));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    return part;
  };
  for (std::string_view key = take(); !key.empty(); key = take()) visit(key, take());
}

// A worker's phase and its task's notes, as words: the phase, the number of zones, the zones, and
// the labels. No words stand for none of these.
struct LabelWords {
  static constexpr std::size_t kMostZones = 16;
  static constexpr std::size_t kHead = 2;
  static constexpr std::size_t kMost = kHead + kMostZones + PackedLabels::kWords;
  using Room = std::array<std::uint64_t, kMost>;
};

class TaskNotes {
 public:
  // `parent` may be null.
  void begin(const TaskNotes* parent) noexcept;
  [[nodiscard]] const PackedLabels& labels() const noexcept { return labels_; }

  void enter_zone(const char* name) noexcept;
  void leave_zone() noexcept;
  // An empty value removes the label, and so does one that does not fit: then it returns false.
  // `draft` is the worker's, and is read in place of the labels while they change.
  bool set_label(std::string_view key, std::string_view value, PackedLabels& draft) noexcept;

  // Writes all of LabelWords but the phase, and returns their number. Nothing if they changed
  // meanwhile. `draft` is null for a task on no worker.
  std::optional<std::size_t> copy_to(std::uint64_t* out, const PackedLabels* draft) const noexcept;

 private:
  void count_change(std::uint32_t steps) noexcept;

  SequenceLock<std::uint32_t> changes_;  // Odd while the labels are being written.
  std::atomic<std::uint32_t> depth_;     // Zones beyond kMostZones are only counted.
  std::array<Relaxed<const char*>, LabelWords::kMostZones> zones_;
  PackedLabels labels_;
};
static_assert(sizeof(TaskNotes) == 384);

}  // namespace fiberscope
