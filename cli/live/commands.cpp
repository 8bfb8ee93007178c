#include "commands.hpp"

#include "../failure.hpp"
#include "../record/child.hpp"
#include "../record/output_claim.hpp"
#include "../record/program.hpp"
#include "target.hpp"

namespace fiberscope {
namespace {

void refuse_what_needs_hooks(const Settings& settings, pid_t pid) {
  for (const auto& [is_asked, flag] :
       {std::pair(settings.trace, "--trace"),
        {settings.spawn_stacks, "--spawn-stacks"},
        {settings.alloc_interval != 0, "--alloc"},
        {settings.capture_inline || settings.capture_timer, "--capture"}}) {
    if (!is_asked) continue;
    throw UserError(fmt::format(
        "{} needs fiberscope inside the process, and {} can only be read from outside. Leave that "
        "out, or start the program with `fiberscope run -- PROGRAM`",
        flag, pid));
  }
}

void save(const inspect::Inspection& taken, pid_t target, OutputClaim& claim) {
  const Profile profile = read_with_names(taken, {});
  save_recording(taken, profile, claim);
  Output out(stderr);
  out.print("fiberscope: wrote {}: {} of process {}\n", printable(claim.shown(claim.path())),
            format_duration(profile.duration_ns()), target);
  print_warnings(out, profile, "fiberscope: ");
  print_counts(out, profile, "fiberscope: ");
  out.finish();
}

}  // namespace

void run_program(const RunOptions& options) {
  if (options.program.empty()) {
    throw Failure(Failure::kUsage, "no program given: fiberscope run -- PROGRAM");
  }
  const std::string executable = find_preloadable_program(options.program.front());
  std::optional<Finder> finder;
  // Under `record` its request is kept: a process that is being recorded serves the socket too.
  if (std::getenv(RecordRequest::kVariable) == nullptr) {
    Libraries(options.alloc).preload_all();
    finder.emplace(options.switches, true);
    setenv(RecordRequest::kVariable, RecordRequest{.sample = false}.encode().c_str(), 1);
  }
  if (options.serving) serve_beside(*options.serving);
  if (options.report_signal != 0) {
    preload(find_library(FIBERSCOPE_REPORT));
    setenv(RecordRequest::kReportVariable, std::to_string(options.report_signal).c_str(), 1);
  }
  throw_cannot_run(executable, become_program(executable, options.program));
}

void record_live(pid_t pid, std::optional<std::uint64_t> duration_ns,
                 const RecordOptions& options) {
  if (!options.program.empty()) throw Failure(Failure::kUsage, "give --pid or a program, not both");
  if (options.settings.has_ring() || options.settings.roll_ns != 0) {
    throw Failure(Failure::kUsage,
                  "a ring and rolling files are kept by the program, and cannot be had with --pid");
  }
  check_settings(options.settings);
  const LiveTarget target = find_target(pid);
  if (!target.answers) refuse_what_needs_hooks(options.settings, pid);
  LiveRecorder recorder(target);
  OutputClaim claim(options.path);
  Output out(stderr);
  if (!duration_ns) out.print("fiberscope: recording process {}; Ctrl-C ends it\n", target.pid);
  out.finish();

  const control::Request request{options.settings,
                                 std::chrono::nanoseconds(duration_ns.value_or(INT64_MAX))};
  save(recorder.record(request, catch_interrupts()), target.pid, claim);
}

void save_snapshot(pid_t pid, const std::string& path) {
  const pid_t target = find_prepared_target(pid);
  OutputClaim claim(path);
  save(answer_of(target, control::command(target, control::Kind::kSnapshot)), target, claim);
}

void set_paused(pid_t pid, bool paused) {
  control::command(find_prepared_target(pid),
                   paused ? control::Kind::kPause : control::Kind::kResume);
}

}  // namespace fiberscope
