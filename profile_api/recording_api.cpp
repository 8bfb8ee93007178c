#include "recording_api.hpp"

#include "c_errors.hpp"
#include "plain_sample.hpp"
#include "recording/sinks/sink.hpp"

using namespace fiberscope;

namespace {

std::uint64_t count_named(const Profile& profile, std::string_view name) {
  const Counts& counts = profile.counts;
  if (name == "markers") return profile.markers.size();
  if (name == "lost_markers") return profile.status.lost_markers;
  if (name == "allocations") return profile.allocations.size();
  if (name == "lost_allocations") return profile.status.lost_allocations;
  if (name == "missed_callbacks") return profile.status.missed_callbacks;
  if (name == "attempted") return counts.attempted;
  if (name == "recorded") return counts.recorded;
  if (name == "dropped") return counts.all_dropped().count;
  if (name == "stale_sticky_walked") return counts.stale_sticky_walked;
  for (const DropReason reason : drop_reasons()) {
    if (name == name_of(reason)) return counts[reason].count;
  }
  throw UserError("there is no count named " + std::string(name));
}

void process_addresses(const Profile& profile, StackId stack, std::vector<std::uintptr_t>& out) {
  out.clear();
  for (; stack != StackId::kEmpty; stack = profile.node(stack).caller) {
    const Location& location = profile.node(stack).location;
    const auto module = profile.modules.find(location.module);
    out.push_back(location.address + (module == profile.modules.end() ? 0 : module->second.bias));
  }
}

}  // namespace

const Profile& fiberscope_recording::profile() const {
  const std::lock_guard lock(mutex);
  if (!decoded) decoded = read_profile(bytes);
  return *decoded;
}

fiberscope_status fiberscope_recording_save(const fiberscope_recording* recording,
                                            const char* path) {
  if (recording == nullptr || path == nullptr) return null_argument();
  return guarded(FIBERSCOPE_FAILED, [&] { replace_file(path, recording->bytes); });
}

const void* fiberscope_recording_bytes(const fiberscope_recording* recording, size_t* size) {
  if (size != nullptr) *size = recording != nullptr ? recording->bytes.size() : 0;
  return recording != nullptr ? recording->bytes.data() : nullptr;
}

void fiberscope_recording_free(fiberscope_recording* recording) { delete recording; }

fiberscope_status fiberscope_recording_count(const fiberscope_recording* recording,
                                             const char* name, uint64_t* count) {
  if (recording == nullptr || name == nullptr || count == nullptr) return null_argument();
  return guarded(FIBERSCOPE_INVALID, [&] { *count = count_named(recording->profile(), name); });
}

const char* fiberscope_drop_reason(size_t index) {
  return index < drop_reasons().size() ? name_of(drop_reasons()[index]).data() : nullptr;
}

fiberscope_status fiberscope_recording_visit(const fiberscope_recording* recording,
                                             void (*visit)(const fiberscope_sample*, void*),
                                             void* context) {
  if (recording == nullptr || visit == nullptr) return null_argument();
  return guarded(FIBERSCOPE_FAILED, [&] {
    const Profile& profile = recording->profile();
    ShownSample shown;
    for (const Sample& sample : profile.samples) {
      if (sample.dropped()) continue;
      shown.sample = sample;
      shown.time_ns = profile.time_ns(sample.cycles);
      shown.tid = sample.worker ? profile.worker(*sample.worker).tid : 0;
      shown.task_pointer = profile.task(sample.task).pointer;
      shown.task_name = profile.task_name(sample.task);
      process_addresses(profile, sample.stack, shown.stack);
      shown.labels = profile.label_set(sample.label_set);
      shown.labels.phase = profile.phase(sample.label_set, sample.worker);
      with_plain_sample(shown, [&](const fiberscope_sample& plain) { visit(&plain, context); });
    }
  });
}
