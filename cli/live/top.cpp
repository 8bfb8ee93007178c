#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "../failure.hpp"
#include "analysis/blind_spots.hpp"
#include "analysis/kinds.hpp"
#include "commands.hpp"
#include "target.hpp"

namespace fiberscope {
namespace {

struct Row {
  std::string label;
  std::uint64_t weight_ns = 0;
  std::map<StackKey, std::uint64_t> stacks;
  std::unordered_set<TaskId> tasks;
};

template <typename Label>
std::vector<Row> heaviest(const Profile& profile, std::size_t count, Label label_of) {
  std::map<std::string, Row> by_label;
  for (const Sample& sample : profile.samples) {
    const std::optional<std::string> label = sample.dropped() ? std::nullopt : label_of(sample);
    if (!label) continue;
    Row& row = by_label[*label];
    row.weight_ns += sample.weight_ns;
    row.stacks[StackKey::of(sample)] += sample.weight_ns;
    row.tasks.insert(sample.task);
  }
  std::vector<Row> rows;
  for (auto& [label, row] : by_label) rows.emplace_back(std::move(row)).label = label;
  std::ranges::stable_sort(rows, std::greater{}, &Row::weight_ns);
  rows.resize(std::min(rows.size(), count));
  return rows;
}

std::string usual_place(const Row& row, Stacks& stacks) {
  // About as many short names as fit on the rest of a line.
  constexpr std::size_t kFrames = 4;
  const auto usual =
      std::ranges::max_element(row.stacks, {}, [](const auto& entry) { return entry.second; });
  return innermost_frames(stacks, usual->first, kFrames);
}

// `rows` is how many lines the two lists may have between them.
void print_lists(Output& out, const Profile& profile, std::size_t rows) {
  // Room for a task's name of 31 bytes. The other columns and their spaces take 22.
  constexpr std::size_t kLabel = 34;
  Stacks stacks(profile, Legibility().style());
  const auto print_row = [&](const std::string& amount, const std::string& tasks,
                             const std::string& label, const std::string& place) {
    return fmt::format("{:>9} {:>8}  {:<{}}  {}", amount, tasks, fit(label, kLabel), kLabel,
                       fit(place, out.room_after(kLabel + 22)));
  };
  const auto print_list = [&](const char* unit, const char* title, const std::vector<Row>& list,
                              const char* if_empty, auto amount_of) {
    out.print("\n{}\n", out.styled(Style::kFaint, print_row(unit, "tasks", title, "mostly in")));
    for (const Row& row : list) {
      out.print("{}\n", print_row(amount_of(row), format_count(row.tasks.size()), row.label,
                                  usual_place(row, stacks)));
    }
    if (list.empty()) out.print("{}\n", print_row("", "", if_empty, ""));
  };
  const std::uint64_t duration =
      std::max<std::uint64_t>(profile.status.rounds, 1) * profile.header.period_ns;
  using Label = std::optional<std::string>;

  const auto hot = heaviest(profile, rows / 2, [&](const Sample& sample) {
    if (sample.state != SampleState::kRunning) return Label();
    const bool named = !profile.task_name(sample.task).empty();
    return Label(named ? task_kind(profile, sample.task) : task_label(profile, shown_task(sample)));
  });
  print_list("of a core", "hottest", hot, "none",
             [&](const Row& row) { return format_share(row.weight_ns, duration); });

  const auto waits = heaviest(profile, rows - hot.size(), [&](const Sample& sample) {
    if (sample.worker || profile.task(sample.task).is_thread) return Label();
    return Label(task_kind(profile, sample.task) + ", " + state_label(profile, sample));
  });
  const char* if_empty = SwitchCoverage(profile).knows_every_task() ? "none" : "none seen";
  print_list("at a time", "waiting", waits, if_empty, [&](const Row& row) {
    return fmt::format("{:.1f}",
                       static_cast<double>(row.weight_ns) / static_cast<double>(duration));
  });
}

std::size_t room_for_lists(const Profile& profile, std::size_t warning_lines) {
  // For output that is not a terminal.
  constexpr std::size_t kUsualHeight = 40;
  // Headings, column titles and blank lines.
  constexpr std::size_t kOtherLines = 14;
  winsize size{};
  const std::size_t height =
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : kUsualHeight;
  // At most 32 workers are listed. The lists get 6 lines even if the screen then scrolls.
  const std::size_t used =
      kOtherLines + warning_lines + std::min<std::size_t>(profile.workers.size(), 32);
  return std::max(height, used + 6) - used;
}

}  // namespace

void run_top(const TopOptions& options) {
  if (options.interval_ns < 50'000'000)
    throw Failure(Failure::kUsage, "--interval is at least 50ms");
  const LiveTarget target = find_target(options.pid);
  LiveRecorder recorder(target);
  const auto interrupted = catch_interrupts();
  const control::Request request{{.rate_hz = 500, .all_tasks = true},
                                 std::chrono::nanoseconds(options.interval_ns)};
  Output out(stdout);
  for (std::size_t shown = 0; shown < options.count; ++shown) {
    if (shown != 0 && recorder.has_ended()) {
      out.print("\nprocess {} has ended\n", target.pid);
      break;
    }
    const inspect::Inspection taken = recorder.record(request, interrupted);
    if (interrupted()) break;
    Profile profile = read_with_names(taken, {});
    name_tasks_by_kind(profile);
    out.write(out.is_terminal() ? "\x1b[H\x1b[2J" : shown != 0 ? "\n" : "");
    print_heading(out, profile);
    print_workers(out, Selection(profile, {}));
    std::string warnings;
    std::size_t warning_lines = 0;
    for (const std::string& spot : blind_spots_of(profile)) {
      warnings += out.styled(Style::kWarning, printable(spot)) + "\n";
      warning_lines += 1 + spot.size() / out.room_after(0);
    }
    print_lists(out, profile, room_for_lists(profile, warning_lines));
    out.print("\n{}", warnings);
    out.print("samples: {} attempted = {} recorded + {} dropped\n", profile.counts.attempted,
              profile.counts.recorded, profile.counts.all_dropped().count);
    out.finish();
  }
  out.finish();
}

}  // namespace fiberscope
