#include "scheduler_hooks/task_notes.hpp"

#include <algorithm>

namespace fiberscope {

LabelSet::Text LabelSet::text() const noexcept {
  std::array<std::uint64_t, kWords> words{};
  copy_to(words.data());
  return std::bit_cast<Text>(words);
}

void LabelSet::assign(const Text& text, std::size_t bytes) noexcept {
  std::size_t count = 0;
  for (std::uint64_t word = 0; count * sizeof word < bytes; ++count) {
    std::memcpy(&word, &text[count * sizeof word], sizeof word);
    words_[count].set(word);
  }
  size_.set(count);
}

void LabelSet::assign(const LabelSet& other) noexcept {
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

// The store publishes what came before to copy_to()'s first load. The fence makes its second load
// see the store, if it saw anything that comes after.
void TaskNotes::count_change(std::uint32_t steps) noexcept {
  changes_.store(changes_.load(std::memory_order_relaxed) + steps, std::memory_order_release);
  release_fence();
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

bool TaskNotes::set_label(std::string_view key, std::string_view value, LabelSet& draft) noexcept {
  const LabelSet::Text before = labels_.text();
  LabelSet::Text after{};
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
                                              const LabelSet* draft) const noexcept {
  const std::uint32_t changes = changes_.load(std::memory_order_acquire);
  const LabelSet* labels = changes % 2 == 0 ? &labels_ : draft;
  if (labels == nullptr) return std::nullopt;
  const std::size_t depth =
      std::min<std::size_t>(depth_.load(std::memory_order_acquire), zones_.size());
  out[1] = depth;
  std::size_t size = ContextWords::kHead;
  for (std::size_t i = 0; i < depth; ++i)
    out[size++] = reinterpret_cast<std::uintptr_t>(zones_[i].get());
  size += labels->copy_to(out + size);
  acquire_fence();
  return changes_.load(std::memory_order_relaxed) == changes ? std::optional(size) : std::nullopt;
}

}  // namespace fiberscope
