#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "c_errors.hpp"
#include "listener_claim.hpp"
#include "recording_api.hpp"
#include "signals/profiler.hpp"

using namespace fiberscope;

struct fiberscope_session {
  void start() {
    sink = std::make_unique<MemorySink>();
    profiler.emplace(settings, *sink);
  }

  // Returns what cut the run short, if anything did.
  std::string stop() {
    if (!profiler) return {};
    std::string failure = profiler->stop();
    profiler.reset();
    return failure;
  }

  const pid_t pid = getpid();
  std::mutex mutex;
  Settings settings;
  std::unique_ptr<Sink> sink;
  std::optional<ListenerClaim> claim;
  std::optional<Profiler> profiler;
};

namespace {

ThreadMask mask_of(const char* text) { return text != nullptr ? ThreadMask(text) : ThreadMask(); }

template <typename T>
void unless_zero(T& setting, T given) {
  if (given != T{}) setting = given;
}

Settings settings_of(const fiberscope_options* given) {
  fiberscope_options options{};
  if (given != nullptr) {
    if (given->size < sizeof given->size)
      throw UserError("set `size` to sizeof(fiberscope_options)");
    std::memcpy(&options, given, std::min(given->size, sizeof options));
  }
  Settings settings{.threads = mask_of(options.threads),
                    .all_tasks = options.all_tasks != 0,
                    .skip_stale_sticky = options.skip_stale_sticky != 0,
                    .capture_inline = options.capture_inline != 0,
                    .shuffle = options.shuffle != 0,
                    .trace = options.trace != 0,
                    .spawn_stacks = options.spawn_stacks != 0};
  unless_zero(settings.rate_hz, options.rate_hz);
  unless_zero(settings.task_budget, options.task_budget);
  unless_zero(settings.limit_bytes, options.max_bytes);
  unless_zero(settings.max_depth, options.max_depth);
  unless_zero(settings.signal, options.signal);
  check(settings);
  return settings;
}

template <typename Work>
fiberscope_status with_session(fiberscope_session* session, fiberscope_status on_user_error,
                               Work work) noexcept {
  if (session == nullptr) return null_argument();
  if (session->pid != getpid()) {
    return fail(FIBERSCOPE_INVALID, "this session belongs to the parent process; start another");
  }
  return guarded(on_user_error, [&] {
    const std::lock_guard lock(session->mutex);
    work();
  });
}

}  // namespace

fiberscope_status fiberscope_session_start(const fiberscope_options* options,
                                           fiberscope_session** session) {
  if (session == nullptr) return null_argument();
  *session = nullptr;
  Settings settings;
  const fiberscope_status status =
      guarded(FIBERSCOPE_INVALID, [&] { settings = settings_of(options); });
  if (status != FIBERSCOPE_OK) return status;
  return guarded(FIBERSCOPE_FAILED, [&] {
    auto made = std::make_unique<fiberscope_session>();
    made->settings = std::move(settings);
    made->claim.emplace(ListenerClaim::Holder::kSession);
    made->start();
    *session = made.release();
  });
}

fiberscope_status fiberscope_session_set_threads(fiberscope_session* session, const char* threads) {
  return with_session(session, FIBERSCOPE_INVALID, [&] {
    session->settings.threads = mask_of(threads);
    if (session->profiler) session->profiler->set_threads(session->settings.threads);
  });
}

fiberscope_status fiberscope_session_clear(fiberscope_session* session) {
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    if (session->profiler) {
      session->stop();
      session->start();
    } else {
      session->sink = std::make_unique<MemorySink>();
      session->sink->append(encode_header(
          {.period_ns = static_cast<std::uint64_t>(session->settings.period().count())}));
    }
  });
}

fiberscope_status fiberscope_session_fetch(fiberscope_session* session,
                                           fiberscope_recording** recording) {
  if (recording == nullptr) return null_argument();
  *recording = nullptr;
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    auto made = std::make_unique<fiberscope_recording>();
    const auto copy = [&] { made->bytes = session->sink->contents(); };
    if (session->profiler) {
      session->profiler->inspect(copy);
    } else {
      copy();
    }
    *recording = made.release();
  });
}

fiberscope_status fiberscope_session_stop(fiberscope_session* session) {
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    const std::string failure = session->stop();
    session->claim.reset();
    if (!failure.empty()) throw UserError("the profile ended early: " + failure);
  });
}

void fiberscope_session_free(fiberscope_session* session) {
  // A forked child's copy was cut off in mid-change, and is left alone.
  if (session != nullptr && session->pid == getpid()) delete session;
}
