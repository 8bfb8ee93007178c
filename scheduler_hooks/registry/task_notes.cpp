#include "scheduler_hooks/registry/task_notes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace fiberscope {

PackedLabels::Text PackedLabels::text() const noexcept {
  std::array<std::uint64_t, kWords> words{};
  copy_to(words.data());
  return std::bit_cast<Text>(words);
}

void PackedLabels::assign(const Text& text, std::size_t bytes) noexcept {
  std::size_t count = 0;
  for (std::uint64_t word = 0; count * sizeof word < bytes; ++count) {
    std::memcpy(&word, &text[count * sizeof word], sizeof word);
    words_[count].set(word);
  }
  size_.set(count);
}

void PackedLabels::assign(const PackedLabels& other) noexcept {
  const std::size_t count = other.size_.get();
  for (std::size_t i = 0; i < count; ++i) words_[i].set(other.words_[i].get());
  size_.set(count);
}

void TaskNotes::begin(const TaskNotes* parent) noexcept {
  // The last task here may have been cut off in mid-change.
  count_change(2 - changes_.load(std::memory_order_relaxed) % 2);
  depth_.store(0, std::memory_order_relaxed);
  if (parent == nullptr) return labels_.clear();
  labels_.assign(parent->labels_);
}

// Each count both ends the writes before it and begins those after it.
void TaskNotes::count_change(std::uint32_t steps) noexcept {
  const std::uint32_t next = changes_.load(std::memory_order_relaxed) + steps;
  changes_.end_write(next);
  changes_.begin_write(next);
}

void TaskNotes::enter_zone(const char* name) noexcept {
  const std::uint32_t depth = depth_.load(std::memory_order_relaxed);
  count_change(2);
  if (depth < zones_.size()) zones_[depth].set(name);
  depth_.store(depth + 1, std::memory_order_release);  // Publishes the name to copy_to().
}

void TaskNotes::leave_zone() noexcept {
  const std::uint32_t depth = depth_.load(std::memory_order_relaxed);
  if (depth != 0) depth_.store(depth - 1, std::memory_order_release);
}

bool TaskNotes::set_label(std::string_view key, std::string_view value,
                          PackedLabels& draft) noexcept {
  const PackedLabels::Text before = labels_.text();
  PackedLabels::Text after{};
  std::size_t size = 0;
  const auto append = [&](std::string_view a_key, std::string_view its_value) {
    if (a_key.size() + its_value.size() + 2 > after.size() - size) return false;
    size += a_key.copy(&after[size], a_key.size()) + 1;
    size += its_value.copy(&after[size], its_value.size()) + 1;
    return true;
  };
  for_each_label({before.data(), before.size()}, [&](std::string_view other, std::string_view its) {
    if (other != key) append(other, its);
  });
  const bool fits = value.empty() || append(key, value);
  draft.assign(after, size);
  count_change(1);
  labels_.assign(draft);
  count_change(1);
  return fits;
}

std::optional<std::size_t> TaskNotes::copy_to(std::uint64_t* out,
                                              const PackedLabels* draft) const noexcept {
  const std::uint32_t changes = changes_.begin_read();
  const PackedLabels* labels = changes % 2 == 0 ? &labels_ : draft;
  if (labels == nullptr) return std::nullopt;
  const std::size_t depth =
      std::min<std::size_t>(depth_.load(std::memory_order_acquire), zones_.size());
  out[1] = depth;
  std::size_t size = LabelWords::kHead;
  for (std::size_t i = 0; i < depth; ++i)
    out[size++] = reinterpret_cast<std::uintptr_t>(zones_[i].get());
  size += labels->copy_to(out + size);
  return changes_.is_unchanged(changes) ? std::optional(size) : std::nullopt;
}

}  // namespace fiberscope
