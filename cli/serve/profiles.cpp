#include "profiles.hpp"

#include "analysis/blind_spots.hpp"
#include "analysis/labels.hpp"
#include "analysis/task_snapshot.hpp"

namespace fiberscope {
namespace {

// As in a report.
StackStyle served_style() {
  return {.short_names = true, .fold_plumbing = true, .mark_losses = true};
}

std::uint64_t address_of(const Stacks& stacks, const StackFrame& frame) {
  const Location at = stacks.location(frame);
  const auto module = stacks.profile().modules.find(at.module);
  return at.address + (module != stacks.profile().modules.end() ? module->second.bias : 0);
}

std::string source_line(const Stacks& stacks, const StackFrame& frame) {
  const std::string& file = stacks.profile().symbols.text(frame.file);
  return fmt::format("{}:{}", file.empty() ? "??" : printable(file), frame.line);
}

// Stacks that differ only in their plumbing, or in their process, read the same and count together.
struct StackText {
  std::size_t tasks = 0;
  std::string text;  // What follows that number.
};

void add_group(Stacks& stacks, const TaskGroup& group, std::map<std::string, StackText>& texts) {
  const std::string state = state_label(stacks.profile(), *group.example);
  std::string addresses;
  std::string lines;
  for (const StackFrame& frame : stacks.frames(StackKey::of(*group.example))) {
    addresses += fmt::format(" {:#x}", address_of(stacks, frame));
    lines += fmt::format("#\t{:#x}\t{}\t{}\n", address_of(stacks, frame),
                         stacks.name(frame.function), source_line(stacks, frame));
  }
  StackText& stack = texts[state + lines];
  stack.tasks += group.tasks.size();
  stack.text = fmt::format(" @{}\n# {}, such as {}\n{}\n", addresses, state,
                           task_label(stacks.profile(), shown_task(*group.example)), lines);
}

void describe_each_task(Stacks& stacks, const TaskGroup& group, std::string& text) {
  // Go's limit too.
  constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  std::string stack;
  for (const StackFrame& frame : stacks.frames(StackKey::of(*group.example))) {
    stack += fmt::format("{}()\n\t{}\n", stacks.name(frame.function), source_line(stacks, frame));
  }
  for (const Sample* sample : group.samples) {
    if (text.size() >= kMostBytes) return;
    const unsigned minutes = sample->rested_ms / 60'000;
    text += fmt::format("goroutine {} [{}{}, {}]:\n{}\n", static_cast<std::uint64_t>(sample->task),
                        state_label(stacks.profile(), *sample),
                        minutes != 0 ? fmt::format(", {} minutes", minutes) : "",
                        task_kind(stacks.profile(), shown_task(*sample)), stack);
    if (text.size() >= kMostBytes) text += "... the rest is left out; debug=1 has every task\n";
  }
}

}  // namespace

void Window::add_time(const Profile& profile) {
  const Selection selection(profile, {});
  PprofProfile::Source source(profile_, selection, served_style());
  period_ = profile.header.period_ns;
  for (const Sample& sample : profile.samples) {
    if (sample.in_doubt) continue;
    const auto ns =
        static_cast<long double>(kind_ == ProfileKind::kCpu ? sample.cpu_ns() : sample.weight_ns);
    source.add(sample, {ns / static_cast<long double>(period_), ns});
  }
  for (std::string& spot : blind_spots_of(profile)) warn(std::move(spot));
}

void Window::warn(std::string text) {
  constexpr std::size_t kMostWarnings = 16;
  if (warnings_.size() < kMostWarnings) warnings_.insert(std::move(text));
}

void Window::add(const RecordedPart& part, const Profile& profile, CutNumber end) {
  const bool is_inside = part.began >= first_ && part.began < end;
  if (is_inside) {
    start_unix_ns_ = std::min(start_unix_ns_, profile.run.start_unix_ns);
    end_unix_ns_ = std::max(end_unix_ns_, profile.run.start_unix_ns + profile.duration_ns());
  }
  if (kind_ != ProfileKind::kHeap) {
    if (is_inside) add_time(profile);
    return;
  }
  const auto ends_at = [&](CutNumber cut) { return part.began < cut && cut <= part.ended ? 1 : 0; };
  const int live = ends_at(end) - ends_at(first_);
  period_ = std::max(period_, profile.run.alloc_interval);
  if (is_inside && profile.status.lost_allocations != 0) {
    warn("some allocations or frees were lost; see fiberscope_lost_allocations_total");
  }
  if (profile.allocations.empty() || (!is_inside && live == 0)) return;
  const Selection selection(profile, {.measure = Measure::kAllocated});
  PprofProfile::Source source(profile_, selection, served_style());
  for (const Allocation* made : selection.allocations()) {
    source.add(*made, is_inside && selection.counts_as(Measure::kAllocated, *made) ? 1 : 0,
               selection.counts_as(Measure::kLive, *made) ? live : 0);
  }
}

std::string Window::encode(bool defaults_to_live) {
  PprofHeader header = PprofHeader::of_heap(defaults_to_live, period_);
  // The wall profile's types are those of fgprof, which the scrapers know.
  if (kind_ == ProfileKind::kCpu) {
    header = {{{"samples", "count"}, {"cpu", "nanoseconds"}}, {"cpu", "nanoseconds"}, period_};
  } else if (kind_ == ProfileKind::kWall) {
    header = {
        {{"samples", "count"}, {"time", "nanoseconds"}}, {"wallclock", "nanoseconds"}, period_};
  }
  // One that counts from the first cut is of a moment, as Go's heap profile is.
  header.start_unix_ns = first_ == 0 ? end_unix_ns_ : start_unix_ns_;
  header.duration_ns = end_unix_ns_ - header.start_unix_ns;
  header.comments.assign(warnings_.begin(), warnings_.end());
  return printed_by([&](Output& out) { profile_.write(out, header); });
}

std::string encode_tasks(const std::vector<Profile>& moments, int debug) {
  PprofProfile pprof(PprofProfile::Labels::kBounded);
  PprofHeader header{{{"goroutine", "count"}}, {"goroutine", "count"}, 1};
  std::map<std::string, StackText> texts;
  std::string text;
  std::size_t total = 0;
  for (const Profile& profile : moments) {
    const Selection selection(profile, {});
    PprofProfile::Source source(pprof, selection, served_style());
    Stacks stacks(profile, served_style());
    header.start_unix_ns = profile.run.start_unix_ns;
    header.comments = blind_spots_of(profile);
    for (const TaskGroup& group : snapshot_tasks(selection, std::nullopt).groups) {
      total += group.tasks.size();
      if (debug == 1) add_group(stacks, group, texts);
      if (debug == 2) describe_each_task(stacks, group, text);
      if (debug != 0) continue;
      for (const Sample* sample : group.samples) source.add(*sample, {1});
    }
  }
  if (debug == 0) return printed_by([&](Output& out) { pprof.write(out, header); });
  if (debug == 1) text = fmt::format("goroutine profile: total {}\n", total);
  std::multimap<std::size_t, std::string_view, std::greater<>> by_count;
  for (const auto& entry : texts) by_count.emplace(entry.second.tasks, entry.second.text);
  for (const auto& [count, rest] : by_count) text += fmt::format("{}{}", count, rest);
  return text;
}

}  // namespace fiberscope
