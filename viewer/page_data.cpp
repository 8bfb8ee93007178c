#include "page_data.hpp"

#include <algorithm>

#include "analysis/deadlocks.hpp"
#include "analysis/reports.hpp"
#include "analysis/stalls.hpp"
#include "findings.hpp"
#include "losses.hpp"
#include "moment.hpp"
#include "slices.hpp"
#include "spans.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// The page numbers a span of an unknown kind after every state.
SampleState state_of(SpanKind kind) {
  constexpr std::array kStates = {SampleState::kRunning, SampleState::kReady, SampleState::kParked,
                                  SampleState::kCount};
  return kStates.at(static_cast<std::size_t>(kind));
}

struct Deadlocked {
  std::size_t cycle = 0;
  const Sample* sample = nullptr;
  WaitInfo wait;  // It need not be the sample's own.
};

// At the end of the time selected.
std::vector<Deadlocked> find_deadlocked(const Selection& selection) {
  const Profile& profile = selection.profile();
  if (!may_have_deadlocks(profile)) return {};
  const std::uint64_t to_ns = selection.filter().to_ns;
  const auto at_ns =
      to_ns > 0 && to_ns < profile.status.time_ns ? std::optional(to_ns - 1) : std::nullopt;
  const std::vector<Deadlock> cycles = find_deadlocks(selection, snapshot_tasks(selection, at_ns));
  std::vector<Deadlocked> members;
  for (std::size_t cycle = 0; cycle < cycles.size(); ++cycle) {
    for (const DeadlockMember& member : cycles[cycle])
      members.push_back({cycle, member.sample, member.wait});
  }
  return members;
}

class PageData {
 public:
  PageData(Output& out, const Selection& selection, const PageOptions& options)
      : selection_(selection),
        options_(options),
        profile_(selection.profile()),
        json_(out),
        trees_(profile_),
        contexts_(profile_),
        moment_(selection),
        spans_(moment_.exists() ? make_moment_spans(selection, moment_.samples(), trees_, contexts_)
                                : make_spans(selection, trees_, contexts_)),
        // Beside samples in which one task stands for many, a task's own slices would mislead.
        slices_(spans_.tasks_merged ? Slices() : make_slices(selection)),
        stalls_(find_stalls(selection, default_stall_ns(selection.profile().run))),
        deadlocked_(find_deadlocked(selection)),
        annotations_(selection),
        findings_(moment_.exists() ? overview_of(selection, moment_.snapshot())
                                   : overview_of(selection)),
        first_cycles_(profile_.clock.empty() ? Cycles{} : profile_.clock.front().first) {
    std::ranges::stable_sort(stalls_, {}, &Stall::start_ns);
    number_rows();
  }

  void write() {
    json_.object([&] {
      json_.key("facts").object([&] { write_facts(); });
      json_.key("tables").object([&] {
        write_words();
        write_clock();
        write_workers();
        write_tasks();
        write_samples();
        write_slices();
        write_stalls();
        write_deadlocks();
        moment_.write(json_);
        findings_.write(json_, tasks_);
        annotations_.write(json_, tasks_, workers_, trees_, contexts_);
        contexts_.write(json_);
        trees_.write(json_, options_);
      });
    });
  }

 private:
  void number_rows() {
    const auto add = [&](const auto& row) {
      tasks_.add(row.task);
      if (row.worker) workers_.add(*row.worker);
      if (profile_.waits.contains(row.wait)) waits_.add(row.wait);
    };
    tasks_.add(TaskId{});
    for (const Span& span : spans_.rows) add(span);
    for (const TaskSpan& slice : slices_.rows) add(slice);
    for (const Stall& stall : stalls_) add(*stall.example);
    for (const Deadlocked& member : deadlocked_) add(*member.sample);
    for (const auto& entry : slices_.omitted) tasks_.add(entry.first.first);
    annotations_.number(tasks_, workers_);
    findings_.number(tasks_);

    // These may have nothing but a name in the page. A copy, since parents join the ids.
    if (!spans_.tasks_merged) {
      for (const TaskId id : std::vector(tasks_.ids())) tasks_.add(profile_.task(id).parent);
      for (const TaskSpan& slice : slices_.rows) tasks_.add(slice.woken_by);
      for (const std::uint32_t id : waits_.ids()) tasks_.add(profile_.waits.at(id).holder);
    }
    tasks_.finish();
    workers_.finish();
    waits_.finish();
  }

  // The row for no task, if it has none of its own.
  [[nodiscard]] std::int64_t named(TaskId id) const {
    return std::max<std::int64_t>(0, tasks_.row_of(id));
  }

  void write_facts() {
    json_.field("pid", profile_.header.pid)
        .field("period", profile_.header.period_ns)
        .field("duration", profile_.duration_ns())
        .field("from", selection_.filter().from_ns)
        .field("to", std::min(selection_.filter().to_ns, profile_.duration_ns()))
        .field("achievedHz", profile_.achieved_hz())
        .field("recordings", selection_.processes().size())
        .field("allTasks", std::ranges::all_of(selection_.processes(), &ProcessInfo::all_tasks))
        .field("parkedUnlisted", profile_.status.parked_unlisted)
        .field("isMoment", moment_.exists())
        .field("hasSource", options_.include_source)
        .field("filtered", !selection_.is_everything())
        // Recordings that are read as one have no clock in common.
        .field("hasCycles", !profile_.run.clock.empty())
        .field("firstCycles", std::to_string(static_cast<std::uint64_t>(first_cycles_)))
        .field("mostSamples", kMostSpans)
        .field("slot", spans_.slot_ns)
        .field("tasksMerged", spans_.tasks_merged)
        .field("traced", profile_.run.trace)
        .field("hasWakes", has_wakes(profile_))
        .field("lostEvents", profile_.status.lost_events)
        .field("mostSlices", kMostSlices)
        .field("shortestSlice", slices_.shortest_ns)
        .field("stallThreshold", default_stall_ns(profile_.run));
    annotations_.write_facts(json_);
    findings_.write_facts(json_);
  }

  void write_words() {
    const auto lines = [](auto& table) { table.texts("text", printable); };
    write_table(json_, "command", profile_.run.command, lines);
    write_table(json_, "warnings", warnings_about(profile_), lines);
    write_table(json_, "filters", options_.filters, lines);
    write_drop_reasons(json_, selection_);
    write_table(json_, "waits", waits_.ids(), [&](auto& table) {
      table.texts("reason", [&](auto id) { return printable(profile_.waits.at(id).reason); });
      table.texts("object", [&](auto id) { return pointer_text(profile_.waits.at(id).object); });
      table.numbers("holder", [&](auto id) { return named(profile_.waits.at(id).holder); });
    });
  }

  void write_clock() {
    write_table(json_, "clock", profile_.clock, [&](auto& table) {
      table.numbers("cycles", [&](auto pair) { return since_first(pair.first); });
      table.numbers("time", [](auto pair) { return pair.second; });
    });
  }

  void write_workers() {
    write_table(json_, "workers", workers_.ids(), [&](auto& table) {
      table.numbers("id", std::identity());
      table.numbers("tid", [&](WorkerId id) { return profile_.worker(id).tid; });
      table.numbers("outsider", [&, mixed = has_outsiders(profile_)](WorkerId id) {
        return mixed && profile_.worker(id).foreign;
      });
      table.texts("name", [&](WorkerId id) { return printable(profile_.worker(id).name); });
    });
  }

  // Row 0 of "tasks" and of "groups" stands for no task, and for one that is not known.
  void write_tasks() {
    const bool has_unknown =
        std::ranges::count(selection_.samples(), kUnknownTask, shown_task) != 0;
    std::vector<std::string> groups;
    std::unordered_map<std::string, std::size_t> group_rows;
    const auto group_of = [&](TaskId id) {
      const TaskId shown = id == TaskId{} && has_unknown ? kUnknownTask : id;
      const auto [group, is_new] =
          group_rows.try_emplace(task_kind(profile_, shown), groups.size());
      if (is_new) groups.push_back(group->first);
      return group->second;
    };
    write_table(json_, "tasks", tasks_.ids(), [&](auto& table) {
      table.numbers("id", std::identity(), Coding::kSteps);
      table.numbers("group", group_of);
      table.numbers("thread", [&](TaskId id) { return profile_.task(id).is_thread; });
      table.numbers("pinned",
                    [&](TaskId id) { return workers_.row_of(profile_.task(id).sticky_worker); });
      table.texts("pointer", [&](TaskId id) { return pointer_text(profile_.task(id).pointer); });
      table.numbers("parent", [&](TaskId id) { return named(profile_.task(id).parent); });
      table.numbers("spawnStack", [&](TaskId id) -> std::int64_t {
        const StackId stack = profile_.task(id).spawn_stack;
        if (stack == StackId::kEmpty) return -1;
        return trees_.row_of({.stack = stack});
      });
    });
    std::unordered_map<std::string, StackUse> deepest;
    for (const StackUse& use : profile_.stack_uses) {
      StackUse& most = deepest[task_kind(profile_, use.task)];
      if (use.used_bytes > most.used_bytes) most = use;
    }
    write_table(json_, "groups", groups, [&](auto& table) {
      table.texts("name", std::identity());
      table.numbers("stackUsed", [&](const auto& name) { return deepest[name].used_bytes; });
      table.numbers("stackSize", [&](const auto& name) { return deepest[name].size_bytes; });
    });
  }

  void write_samples() {
    write_table(json_, "samples", spans_.rows, [&](auto& table) {
      const auto length = [](const Span& span) { return span.end_ns - span.start_ns; };
      const auto cycles = [&](const Span& span) { return since_first(span.cycles); };
      table.numbers("start", &Span::start_ns, Coding::kSteps);
      table.numbers("length", length);
      table.numbers("excess", [&](const Span& span) { return span.weight_ns - length(span); });
      table.numbers("attempts", &Span::attempts);
      table.numbers("cycles", cycles, Coding::kSteps);
      table.numbers("task", [&](const Span& span) { return tasks_.row_of(span.task); });
      table.numbers("worker", [&](const Span& span) { return workers_.row_of(span.worker); });
      table.numbers("wait", [&](const Span& span) { return waits_.row_of(span.wait); });
      table.numbers("stack", &Span::stack);
      table.numbers("context", &Span::context);
      table.numbers("state", &Span::state);
      table.numbers("drop", &Span::drop);
      table.numbers("blocked", &Span::blocked);
      table.numbers("open", &Span::open);
    });
  }

  void write_slices() {
    write_table(json_, "slices", slices_.rows, [&](auto& table) {
      table.numbers("start", &TaskSpan::begin_ns, Coding::kSteps);
      table.numbers("length", &TaskSpan::duration_ns);
      table.numbers("task", [&](const TaskSpan& span) { return tasks_.row_of(span.task); });
      table.numbers("worker", [&](const TaskSpan& span) { return workers_.row_of(span.worker); });
      table.numbers("state", [](const TaskSpan& span) { return state_of(span.kind); });
      table.numbers("delay", &TaskSpan::then_ran);
      table.numbers("wait", [&](const TaskSpan& span) { return waits_.row_of(span.wait); });
      table.numbers("waker", [&](const TaskSpan& span) { return tasks_.row_of(span.woken_by); });
    });
    write_table(json_, "omitted", slices_.omitted, [&](auto& table) {
      table.numbers(
          "task", [&](const auto& row) { return tasks_.row_of(row.first.first); }, Coding::kSteps);
      table.numbers("state", [](const auto& row) { return state_of(row.first.second); });
      table.numbers("time", [](const auto& row) { return row.second.time_ns; });
      table.numbers("delays", [](const auto& row) { return row.second.delays; });
    });
  }

  void write_stalls() {
    write_table(json_, "stalls", stalls_, [&](auto& table) {
      table.numbers("start", &Stall::start_ns, Coding::kSteps);
      table.numbers("length", &Stall::duration_ns);
      table.numbers("task", [&](const Stall& stall) { return tasks_.row_of(stall.task); });
      table.numbers("worker", [&](const Stall& stall) { return workers_.row_of(stall.worker); });
      table.numbers("stack", [&](const Stall& stall) { return stack_of(*stall.example); });
      table.numbers("context",
                    [&](const Stall& stall) { return contexts_.row_of(*stall.example); });
      table.texts("cause", [](const Stall& stall) { return name_of(stall.cause()); });
    });
  }

  void write_deadlocks() {
    const std::uint64_t period = profile_.header.period_ns;
    write_table(json_, "deadlocked", deadlocked_, [&](auto& table) {
      table.numbers("cycle", &Deadlocked::cycle);
      table.numbers("task", [&](const Deadlocked& row) { return tasks_.row_of(row.sample->task); });
      table.texts("reason", [](const Deadlocked& row) { return printable(row.wait.reason); });
      table.texts("object", [](const Deadlocked& row) { return pointer_text(row.wait.object); });
      table.numbers("stack", [&](const Deadlocked& row) { return stack_of(*row.sample); });
      table.numbers("since", [&](const Deadlocked& row) { return row.sample->round * period; });
    });
  }

  std::uint32_t stack_of(const Sample& sample) { return trees_.row_of(StackKey::of(sample)); }

  // The counter itself passes 2^53 after a few weeks of uptime.
  [[nodiscard]] std::uint64_t since_first(Cycles cycles) const {
    return static_cast<std::uint64_t>(cycles) - static_cast<std::uint64_t>(first_cycles_);
  }

  static std::string pointer_text(std::uint64_t pointer) {
    return pointer == 0 ? "" : fmt::format("{:#x}", pointer);
  }

  const Selection& selection_;
  const PageOptions& options_;
  const Profile& profile_;
  Json json_;
  CallTrees trees_;
  Contexts contexts_;
  Moment moment_;
  Spans spans_;
  Slices slices_;
  std::vector<Stall> stalls_;
  std::vector<Deadlocked> deadlocked_;
  Annotations annotations_;
  Findings findings_;
  Cycles first_cycles_;
  Numbering<TaskId> tasks_;
  Numbering<WorkerId> workers_;
  Numbering<std::uint32_t> waits_;
};

}  // namespace

void write_page_data(Output& out, const Selection& selection, const PageOptions& options) {
  PageData(out, selection, options).write();
}

}  // namespace fiberscope
