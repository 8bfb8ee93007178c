#include "options.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <system_error>

#include "plain_sample.hpp"

namespace fiberscope {
namespace {

template <typename T>
void unless_zero(T& setting, T given) {
  if (given != T{}) setting = given;
}

// What is no time becomes one that is out of every range.
std::uint64_t ns_of(double seconds) {
  return seconds >= 0 && seconds < 1e9 ? static_cast<std::uint64_t>(std::ceil(seconds * 1e9))
                                       : UINT64_MAX;
}

// The program may change its folder, and the listener has nobody to tell if it cannot write.
std::string writable_path(std::string path) {
  std::array<char, PATH_MAX> folder{};
  if (!path.starts_with('/') && getcwd(folder.data(), folder.size()) != nullptr)
    path = folder.data() + ("/" + path);
  struct stat there {};
  if (stat(path.c_str(), &there) == 0 && !S_ISREG(there.st_mode))
    throw UserError("cannot write " + path + ": not a regular file");
  if (access(path.substr(0, path.rfind('/') + 1).c_str(), W_OK | X_OK) != 0) {
    throw UserError("cannot write " + path + ": " + std::generic_category().message(errno));
  }
  return path;
}

Settings settings_of(const fiberscope_options& options) {
  Settings settings{.threads = mask_of(options.threads),
                    .all_tasks = options.all_tasks != 0,
                    .skip_stale_sticky = options.skip_stale_sticky != 0,
                    .capture_inline = options.capture_inline != 0,
                    .capture_timer = options.capture_timer != 0,
                    .shuffle = options.shuffle != 0,
                    .trace = options.trace != 0,
                    .spawn_stacks = options.spawn_stacks != 0,
                    .markers = options.no_markers == 0,
                    .alloc_interval = kUsualAllocInterval,
                    .ring_bytes = options.ring_bytes,
                    .ring_age_ns = ns_of(options.ring_seconds),
                    .roll_ns = ns_of(options.roll_seconds),
                    .stall_ns = ns_of(options.stall_seconds)};
  unless_zero(settings.rate_hz, options.rate_hz);
  unless_zero(settings.task_budget, options.task_budget);
  unless_zero(settings.limit_bytes, options.max_bytes);
  unless_zero(settings.max_depth, options.max_depth);
  unless_zero(settings.signal, options.signal);
  unless_zero(settings.alloc_interval, options.alloc_interval);
  unless_zero(settings.snapshot_gap_ns, ns_of(options.snapshot_gap_seconds));
  unless_zero(settings.keep_files,
              static_cast<std::uint32_t>(std::min<std::uint64_t>(options.keep_files, UINT32_MAX)));
  check(settings);
  return settings;
}

}  // namespace

ThreadMask mask_of(const char* text) { return text != nullptr ? ThreadMask(text) : ThreadMask(); }

SessionPlan plan_of(const fiberscope_options* given) {
  fiberscope_options options{};
  if (given != nullptr) {
    if (given->size < sizeof given->size)
      throw UserError("set `size` to sizeof(fiberscope_options)");
    std::memcpy(&options, given, std::min(given->size, sizeof options));
  }
  SessionPlan plan{settings_of(options)};
  plan.alloc_interval = plan.settings.alloc_interval;
  if (options.alloc == 0) plan.settings.alloc_interval = 0;
  if (options.path != nullptr && *options.path != '\0') {
    plan.path = writable_path(options.path);
  } else if (plan.settings.roll_ns != 0 || plan.settings.stall_ns != 0) {
    throw UserError("rolling files and snapshots on a stall need a path");
  }
  if (options.on_sample == nullptr) return plan;
  plan.on_sample = [function = options.on_sample,
                    context = options.context](const ShownSample& shown) {
    return with_plain_sample(
        shown, [&](const fiberscope_sample& plain) { return function(&plain, context) == 0; });
  };
  return plan;
}

}  // namespace fiberscope
