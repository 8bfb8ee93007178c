#include <unistd.h>

#include "c_errors.hpp"
#include "listener_claim.hpp"
#include "options.hpp"
#include "profiler.hpp"
#include "recording_api.hpp"

using namespace fiberscope;

struct fiberscope_session {
  void start() {
    sink = make_sink(plan.settings, plan.path);
    if (plan.on_sample) callback.emplace(plan.on_sample);
    profiler.emplace(plan.settings, *sink, plan.path, callback ? &*callback : nullptr);
    if (paused) profiler->set_paused(true);
  }

  // Returns what cut the run short, if anything did.
  std::string stop() {
    if (!profiler) return {};
    std::string failure = profiler->stop();
    profiler.reset();
    callback.reset();
    return failure;
  }

  const pid_t pid = getpid();
  std::mutex mutex;
  SessionPlan plan;
  bool paused = false;
  std::unique_ptr<Sink> sink;
  std::optional<ListenerClaim> claim;
  std::optional<SampleCallback> callback;
  std::optional<Profiler> profiler;
};

namespace {

template <typename Work>
fiberscope_status with_session(fiberscope_session* session, fiberscope_status on_user_error,
                               Work work) noexcept {
  if (session == nullptr) return null_argument();
  if (session->pid != getpid()) {
    return fail(FIBERSCOPE_INVALID, "this session belongs to the parent process; start another");
  }
  if (SampleCallback::is_its_thread())
    return fail(FIBERSCOPE_INVALID, "a per-sample callback cannot use the session");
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
  SessionPlan plan;
  const fiberscope_status status = guarded(FIBERSCOPE_INVALID, [&] { plan = plan_of(options); });
  if (status != FIBERSCOPE_OK) return status;
  return guarded(FIBERSCOPE_FAILED, [&] {
    auto made = std::make_unique<fiberscope_session>();
    made->plan = std::move(plan);
    made->claim.emplace(ListenerClaim::Holder::kSession);
    made->start();
    *session = made.release();
  });
}

fiberscope_status fiberscope_session_set_threads(fiberscope_session* session, const char* threads) {
  return with_session(session, FIBERSCOPE_INVALID, [&] {
    session->plan.settings.threads = mask_of(threads);
    if (session->profiler) session->profiler->set_threads(session->plan.settings.threads);
  });
}

fiberscope_status fiberscope_session_set_paused(fiberscope_session* session, int paused) {
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    session->paused = paused != 0;
    if (session->profiler) session->profiler->set_paused(session->paused);
  });
}

fiberscope_status fiberscope_session_set_alloc(fiberscope_session* session, int on) {
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    const std::uint64_t interval = on != 0 ? session->plan.alloc_interval : 0;
    if (session->profiler) session->profiler->set_alloc_interval(interval);
    session->plan.settings.alloc_interval = interval;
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
          {.period_ns = static_cast<std::uint64_t>(session->plan.settings.period().count())}));
    }
  });
}

fiberscope_status fiberscope_session_fetch(fiberscope_session* session,
                                           fiberscope_recording** recording) {
  if (recording == nullptr) return null_argument();
  *recording = nullptr;
  return with_session(session, FIBERSCOPE_FAILED, [&] {
    auto made = std::make_unique<fiberscope_recording>();
    made->bytes =
        session->profiler ? session->profiler->snapshot(false) : session->sink->contents();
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
  if (session != nullptr && session->pid == getpid() && !SampleCallback::is_its_thread())
    delete session;
}
