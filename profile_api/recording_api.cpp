#include "recording_api.hpp"

#include "c_errors.hpp"
#include "recording/sink.hpp"

using namespace fiberscope;

namespace {

std::uint64_t count_named(const Counts& counts, std::string_view name) {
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
  return guarded(FIBERSCOPE_INVALID,
                 [&] { *count = count_named(recording->profile().counts, name); });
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
    std::vector<std::uintptr_t> stack;
    for (const Sample& sample : profile.samples) {
      if (sample.dropped()) continue;
      process_addresses(profile, sample.stack, stack);
      const fiberscope_sample plain{
          .cycles = static_cast<std::uint64_t>(sample.cycles),
          .time_ns = profile.time_ns(sample.cycles),
          .weight_ns = sample.weight_ns,
          .worker = sample.worker ? static_cast<std::int64_t>(*sample.worker) : -1,
          .tid = sample.worker ? std::int64_t{profile.worker(*sample.worker).tid} : -1,
          .task = static_cast<std::uint64_t>(sample.task),
          .task_pointer = reinterpret_cast<const void*>(profile.task(sample.task).pointer),
          .task_name = profile.task_name(sample.task).c_str(),
          .state = name_of(sample.state).data(),
          .end = name_of(sample.end).data(),
          .stack = stack.data(),
          .depth = stack.size()};
      visit(&plain, context);
    }
  });
}
