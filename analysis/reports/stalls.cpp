#include "analysis/stalls.hpp"

#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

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

std::string stalls_headline(std::size_t count, StallEvidence evidence, std::uint64_t threshold_ns) {
  const std::string threshold = format_duration(threshold_ns);
  if (count == 0 && evidence != StallEvidence::kComplete) {
    return fmt::format(
        "Cannot tell whether any turn took over {}: {}", threshold,
        evidence == StallEvidence::kNone ? "no switch was followed" : "switches went unseen");
  }
  return fmt::format(
      "{} over {}{}{}", count == 0 ? "No stalls" : format_count(count, "stall"), threshold,
      count > 1 ? ", longest first" : "",
      evidence == StallEvidence::kPartial ? ". There may be more: switches went unseen" : "");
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
  const std::vector<Stall> stalls = find_stalls(selection, options.threshold_ns);
  const StallEvidence evidence = stall_evidence(profile, options.threshold_ns);
  if (options.json) {
    Json json(out);
    JsonStacks stacks(profile);
    return json.object([&] {
      json.field("complete", evidence == StallEvidence::kComplete);
      write_warnings(json, profile);
      json.key("stalls").array([&] {
        for (const Stall& stall : stalls) {
          json.object([&] { write_stall(json, profile, stacks, stall); });
        }
      });
    });
  }
  print_heading(out, selection);
  out.print("\n{}\n", stalls_headline(stalls.size(), evidence, options.threshold_ns));
  if (options.threshold_ns / 2 < profile.header.period_ns) {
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
