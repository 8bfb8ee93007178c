// Profiling from inside a C++ program:
//
//   fiberscope::Session session({.threads = {1}});   // or {.all_tasks = true}
//   serve_requests();
//   session.stop().save("server.fscope");
//
// It is all inline, over fiberscope/session.h, which documents each operation. So the library's
// interface does not depend on the program's compiler or standard library.
#pragma once

#include <exception>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "fiberscope/session.h"

namespace fiberscope {

class Error : public std::runtime_error {
 public:
  Error(fiberscope_status status, const char* message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] fiberscope_status status() const noexcept { return status_; }

 private:
  fiberscope_status status_;
};

namespace detail {
inline void throw_on(fiberscope_status status) {
  if (status != FIBERSCOPE_OK) throw Error(status, fiberscope_error());
}
}  // namespace detail

inline void serve() { detail::throw_on(fiberscope_serve()); }

// A set of workers: a list of ids, or text such as "0,2-5" or "io-*". Empty means all.
class Threads {
 public:
  Threads() = default;
  Threads(std::initializer_list<std::uint32_t> ids) {
    for (const std::uint32_t id : ids) text_ += (text_.empty() ? "" : ",") + std::to_string(id);
  }
  Threads(std::string text) : text_(std::move(text)) {}
  Threads(const char* text) : text_(text) {}

  [[nodiscard]] const char* c_str() const noexcept {
    return text_.empty() ? nullptr : text_.c_str();
  }

 private:
  std::string text_;
};

// See fiberscope_options. Zero means the default.
struct Options {
  Threads threads{};
  bool all_tasks = false;
  double rate_hz = 0;
  std::uint32_t max_depth = 0;
  std::uint64_t max_bytes = 0;
  double task_budget = 0;
  bool skip_stale_sticky = false;
  bool capture_inline = false;
  bool shuffle = false;
  int signal = 0;
  bool trace = false;
  bool spawn_stacks = false;
  bool no_markers = false;
  bool alloc = false;
  std::uint64_t alloc_interval = 0;
  std::string path{};
  std::uint64_t ring_bytes = 0;
  double ring_seconds = 0;
  double stall_seconds = 0;
  double snapshot_gap_seconds = 0;
  double roll_seconds = 0;
  std::uint64_t keep_files = 0;
  std::function<void(const fiberscope_sample&)> on_sample{};  // It fails by throwing.
  bool capture_timer = false;
};

class Recording {
 public:
  explicit Recording(fiberscope_recording* owned) noexcept
      : handle_(owned, fiberscope_recording_free) {}

  void save(const std::string& path) const {
    detail::throw_on(fiberscope_recording_save(handle(), path.c_str()));
  }

  [[nodiscard]] std::uint64_t count(const char* name) const {
    std::uint64_t value = 0;
    detail::throw_on(fiberscope_recording_count(handle(), name, &value));
    return value;
  }
  [[nodiscard]] std::uint64_t attempted() const { return count("attempted"); }
  [[nodiscard]] std::uint64_t recorded() const { return count("recorded"); }
  // By reason. Reasons that did not occur are left out.
  [[nodiscard]] std::map<std::string, std::uint64_t> dropped() const {
    std::map<std::string, std::uint64_t> counts;
    for (std::size_t i = 0; const char* reason = fiberscope_drop_reason(i); ++i) {
      if (const std::uint64_t value = count(reason)) counts[reason] = value;
    }
    return counts;
  }

  // Calls visit(const fiberscope_sample&). An exception ends the visits and is passed on.
  template <typename Visit>
  void for_each(Visit visit) const {
    struct Context {
      Visit& visit;
      std::exception_ptr thrown;
    } context{visit, nullptr};
    const auto trampoline = [](const fiberscope_sample* sample, void* raw) {
      auto& self = *static_cast<Context*>(raw);
      try {
        if (!self.thrown) self.visit(*sample);
      } catch (...) {
        self.thrown = std::current_exception();
      }
    };
    detail::throw_on(fiberscope_recording_visit(handle(), trampoline, &context));
    if (context.thrown) std::rethrow_exception(context.thrown);
  }

  [[nodiscard]] const fiberscope_recording* handle() const noexcept { return handle_.get(); }

 private:
  std::unique_ptr<fiberscope_recording, void (*)(fiberscope_recording*)> handle_;
};

// Samples from its construction until stop() or its destruction. Members throw Error.
class Session {
 public:
  explicit Session(const Options& options = {}) {
    fiberscope_options plain{};
    plain.size = sizeof plain;
    plain.threads = options.threads.c_str();
    plain.rate_hz = options.rate_hz;
    plain.task_budget = options.task_budget;
    plain.max_bytes = options.max_bytes;
    plain.max_depth = options.max_depth;
    plain.signal = options.signal;
    plain.all_tasks = options.all_tasks ? 1 : 0;
    plain.skip_stale_sticky = options.skip_stale_sticky ? 1 : 0;
    plain.capture_timer = options.capture_timer ? 1 : 0;
    plain.capture_inline = options.capture_inline ? 1 : 0;
    plain.shuffle = options.shuffle ? 1 : 0;
    plain.trace = options.trace ? 1 : 0;
    plain.spawn_stacks = options.spawn_stacks ? 1 : 0;
    plain.no_markers = options.no_markers ? 1 : 0;
    plain.alloc = options.alloc ? 1 : 0;
    plain.alloc_interval = options.alloc_interval;
    plain.path = options.path.c_str();
    plain.ring_bytes = options.ring_bytes;
    plain.ring_seconds = options.ring_seconds;
    plain.stall_seconds = options.stall_seconds;
    plain.snapshot_gap_seconds = options.snapshot_gap_seconds;
    plain.roll_seconds = options.roll_seconds;
    plain.keep_files = options.keep_files;
    if (options.on_sample) {
      handle_.get_deleter().on_sample = std::make_unique<OnSample>(options.on_sample);
      plain.context = handle_.get_deleter().on_sample.get();
      plain.on_sample = call_back;
    }
    fiberscope_session* session = nullptr;
    detail::throw_on(fiberscope_session_start(&plain, &session));
    handle_.reset(session);
  }

  void set_threads(const Threads& threads) {
    detail::throw_on(fiberscope_session_set_threads(handle_.get(), threads.c_str()));
  }
  void pause() { detail::throw_on(fiberscope_session_set_paused(handle_.get(), 1)); }
  void resume() { detail::throw_on(fiberscope_session_set_paused(handle_.get(), 0)); }
  void set_alloc(bool on) {
    detail::throw_on(fiberscope_session_set_alloc(handle_.get(), on ? 1 : 0));
  }
  void clear() { detail::throw_on(fiberscope_session_clear(handle_.get())); }
  [[nodiscard]] Recording fetch() const {
    fiberscope_recording* recording = nullptr;
    detail::throw_on(fiberscope_session_fetch(handle_.get(), &recording));
    return Recording(recording);
  }
  Recording stop() {
    detail::throw_on(fiberscope_session_stop(handle_.get()));
    return fetch();
  }

 private:
  using OnSample = decltype(Options::on_sample);
  // The callback lives here, so that it outlasts the session even when that is assigned to.
  struct Free {
    std::unique_ptr<OnSample> on_sample;
    void operator()(fiberscope_session* session) const { fiberscope_session_free(session); }
  };

  static int call_back(const fiberscope_sample* sample, void* function) noexcept try {
    (*static_cast<OnSample*>(function))(*sample);
    return 0;
  } catch (...) {
    return 1;
  }

  std::unique_ptr<fiberscope_session, Free> handle_;
};

}  // namespace fiberscope
