#include "analysis/stalls.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

// A stalling program can have thousands, and the longest come first.
constexpr std::size_t kMostShown = 50;

std::string split(const Stall& stall) {
  const std::uint64_t seen = stall.computing_ns + stall.blocked_ns + stall.descheduled_ns;
  std::vector<std::string> parts;
  for (const auto& [ns, what] : {std::pair(stall.computing_ns, "computing"),
                                 {stall.blocked_ns, "blocked in a system call"},
                                 {stall.descheduled_ns, "descheduled"},
                                 {stall.duration_ns - seen, "not sampled"}}) {
    if (ns != 0) parts.push_back(format_duration(ns) + " " + what);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// Why a stall could have gone unnoticed. Empty if none could.
std::string gap_in(const StallEvidence& evidence) {
  if (evidence.turns == StallEvidence::Turns::kNone) return "no switch was followed";
  if (evidence.turns == StallEvidence::Turns::kSome) return "switches went unseen";
  if (evidence.has_lost_part) return "a part of the recording is lost";
  if (evidence.unsampled_ns != 0) {
    return "a worker went unsampled for " + format_duration(evidence.unsampled_ns);
  }
  return evidence.ticks_too_far_apart ? "the rate is too low" : "";
}

void print_verdict(Output& out, std::size_t count, const StallEvidence& evidence,
                   std::uint64_t threshold_ns) {
  const std::string threshold = format_duration(threshold_ns);
  const std::string gap = gap_in(evidence);
  if (count == 0 && !gap.empty()) {
    out.print("\nCannot tell whether any turn took over {}: {}\n", threshold, gap);
  } else {
    out.print("\n{} over {}{}{}\n", count == 0 ? "No stalls" : format_count(count, "stall"),
              threshold, count > 1 ? ", longest first" : "",
              gap.empty() ? "" : ". There may be more: " + gap);
  }
  if (evidence.assumed_idle_ns != 0) {
    out.print(
        "Fibers' long waits in poll, a futex or the like ({}) were taken for idling. "
        "`report --states sleeping` shows them.\n",
        format_duration(evidence.assumed_idle_ns));
  }
}

void write_stall(Json& json, const Profile& profile, JsonStacks& stacks, const Stall& stall) {
  json.field("task", stall.task)
      .field("task_name", profile.task_name(stall.task))
      .field("worker", stall.worker)
      .field("time_ns", stall.start_ns)
      .field("duration_ns", stall.duration_ns)
      .field("cause", name_of(stall.cause()))
      .field("computing_ns", stall.computing_ns)
      .field("blocked_ns", stall.blocked_ns)
      .field("descheduled_ns", stall.descheduled_ns);
  stacks.write(json.key("stack"), *stall.example);
}

}  // namespace

void print_stalls(Output& out, const Selection& selection, const StallsOptions& options) {
  const Profile& profile = selection.profile();
  const std::uint64_t threshold_ns = options.threshold_ns.value_or(default_stall_ns(profile.run));
  const std::vector<Stall> stalls = find_stalls(selection, threshold_ns);
  const StallEvidence evidence = stall_evidence(profile, threshold_ns);
  if (options.json) {
    Json json(out);
    JsonStacks stacks(profile);
    return json.object([&] {
      json.field("complete", evidence.complete());
      json.field("unsampled_ns", evidence.unsampled_ns);
      json.field("assumed_idle_ns", evidence.assumed_idle_ns);
      write_warnings(json, profile);
      json.key("stalls").array([&] {
        for (const Stall& stall : stalls) {
          json.object([&] { write_stall(json, profile, stacks, stall); });
        }
      });
    });
  }
  print_heading(out, selection);
  print_verdict(out, stalls.size(), evidence, threshold_ns);
  if (evidence.ticks_too_far_apart) {
    out.print("Ticks are {} apart, too far to judge so short a turn. Record at a higher --rate.\n",
              format_duration(profile.header.period_ns));
  }
  Stacks stacks(profile, options.legibility.style());
  for (const Stall& stall : std::span(stalls).first(std::min(stalls.size(), kMostShown))) {
    const std::string title =
        fmt::format("{} from {:.3f} s: {} on {}", format_duration(stall.duration_ns),
                    static_cast<double>(stall.start_ns) / 1e9, task_label(profile, stall.task),
                    worker_label(profile, stall.worker));
    out.print("\n{}\n  {}\n", out.styled(Style::kHeading, fit(title, out.room_after(0))),
              split(stall));
    print_stack(out, stacks, StackKey::of(*stall.example));
  }
  if (stalls.size() > kMostShown) {
    out.print("\nand {} (see --json)\n", format_count(stalls.size() - kMostShown, "shorter stall"));
  }
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
