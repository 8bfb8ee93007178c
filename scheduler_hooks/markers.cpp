// None of these may be inlined, even by link-time optimisation: a task can come back on another
// thread between two calls, and the thread-local address has to be computed anew.
#include "fiberscope/markers.h"

#include <algorithm>

#include "scheduler_hooks/events/event_log.hpp"

int fiberscope_private_markers_on = 0;

namespace fiberscope {
namespace {

constexpr std::size_t kMostFields = 32;
static_assert(1 + LabelWords::kMost + 2 + event_log::kDeepestStack + 2 +
                  (1 + kMostFields) * (2 + TailWriter::kMostTextWords) <=
              TailWriter::kMostWords);

void put_field(const fiberscope_field& field, TailWriter& tail) noexcept {
  tail.word(reinterpret_cast<std::uintptr_t>(field.key));
  tail.word(field.type);
  if (field.type != FIBERSCOPE_TEXT) return tail.word(std::bit_cast<std::uint64_t>(field.value));
  tail.text(field.value.text != nullptr ? std::string_view(field.value.text, field.length) : "");
}

void log_marker(const SavedRegisters& from, fiberscope_interval begun, const char* name,
                const fiberscope_field* fields, std::size_t count, unsigned flags) noexcept {
  const bool with_stack = (flags & FIBERSCOPE_WITH_STACK) != 0;
  event_log::put_with_origin(event_log::Kind::kMarker, from, with_stack, [&](TailWriter& tail) {
    tail.word(begun.stamp);
    tail.word(begun.worker);
    tail.text(name);
    for (std::size_t i = 0; fields != nullptr && i < std::min(count, kMostFields); ++i)
      put_field(fields[i], tail);
  });
}

// Null only on a stack that is not tracked, or when memory has run out.
TaskNotes* notes_to_change() noexcept {
  Worker* worker = this_or_new_worker();
  Task* task = worker != nullptr ? worker->running() : nullptr;
  if (task == nullptr) return nullptr;
  TaskNotes* notes = TaskTable::notes_of(*task);
  return notes != nullptr ? notes : TaskTable::give_notes(*task);
}

TaskNotes* notes_if_any() noexcept {
  const Task* task = running_task();
  return task != nullptr ? TaskTable::notes_of(*task) : nullptr;
}

}  // namespace
}  // namespace fiberscope

using namespace fiberscope;

[[gnu::noinline]] void fiberscope_mark(const char* name, const fiberscope_field* fields,
                                       size_t count, unsigned flags) {
  if (fiberscope_markers_on() != 0) log_marker(caller_registers(), {}, name, fields, count, flags);
}

[[gnu::noinline]] fiberscope_interval fiberscope_interval_begin() {
  if (fiberscope_markers_on() == 0) return {};
  return {event_log::stamp(), this_worker != nullptr ? this_worker->trace_id : 0};
}

[[gnu::noinline]] void fiberscope_interval_end(fiberscope_interval begun, const char* name,
                                               const fiberscope_field* fields, size_t count,
                                               unsigned flags) {
  if (begun.stamp != 0 && fiberscope_markers_on() != 0)
    log_marker(caller_registers(), begun, name, fields, count, flags);
}

[[gnu::noinline]] void fiberscope_counter(const char* name, double value) {
  if (fiberscope_markers_on() == 0) return;
  event_log::put(this_worker, event_log::Kind::kCounter, nullptr,
                 [&](LoggedEvent&, TailWriter& tail, EventRing&) {
                   tail.text(name);
                   tail.word(std::bit_cast<std::uint64_t>(value));
                 });
}

[[gnu::noinline]] void fiberscope_zone_enter(const char* name) {
  if (TaskNotes* notes = notes_to_change()) notes->enter_zone(name);
}

[[gnu::noinline]] void fiberscope_zone_leave() {
  if (TaskNotes* notes = notes_if_any()) notes->leave_zone();
}

[[gnu::noinline]] int fiberscope_label_set(const char* key, const char* value) {
  TaskNotes* notes = key != nullptr && *key != '\0' ? notes_to_change() : nullptr;
  return notes != nullptr &&
                 notes->set_label(key, value != nullptr ? value : "", this_worker->label_draft)
             ? 1
             : 0;
}

[[gnu::noinline]] size_t fiberscope_label_get(const char* key, char* value, size_t size) {
  const TaskNotes* notes = key != nullptr ? notes_if_any() : nullptr;
  const PackedLabels::Text text = notes != nullptr ? notes->labels().text() : PackedLabels::Text{};
  std::string_view found;
  for_each_label({text.data(), text.size()}, [&](std::string_view a_key, std::string_view its) {
    if (a_key == key) found = its;
  });
  if (value != nullptr && size != 0)
    value[found.copy(value, whole_characters(found, size - 1))] = '\0';
  return found.size();
}

static_assert(FIBERSCOPE_LABEL_BYTES == sizeof(PackedLabels::Text));
