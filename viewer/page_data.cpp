#include "page_data.hpp"

#include <algorithm>

#include "analysis/reports.hpp"
#include "spans.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// Gives the ids that spans use consecutive rows, in the order of the ids.
template <typename Id>
class Numbering {
 public:
  void add(Id id) {
    if (rows_.try_emplace(id).second) ids_.push_back(id);
  }
  void finish() {
    std::ranges::sort(ids_);
    for (std::size_t row = 0; row < ids_.size(); ++row) {
      rows_[ids_[row]] = static_cast<std::int64_t>(row);
    }
  }

  [[nodiscard]] const std::vector<Id>& ids() const { return ids_; }
  // -1 if it has none.
  [[nodiscard]] std::int64_t row_of(std::optional<Id> id) const {
    const auto found = id ? rows_.find(*id) : rows_.end();
    return found == rows_.end() ? -1 : found->second;
  }

 private:
  std::vector<Id> ids_;
  std::unordered_map<Id, std::int64_t> rows_;
};

class PageData {
 public:
  PageData(Output& out, const Selection& selection)
      : selection_(selection),
        profile_(selection.profile()),
        json_(out),
        trees_(profile_),
        spans_(make_spans(selection, trees_)),
        first_cycles_(profile_.clock.empty() ? Cycles{} : profile_.clock.front().first) {
    tasks_.add(TaskId{});
    for (const Span& span : spans_.rows) {
      tasks_.add(span.task);
      if (span.worker) workers_.add(*span.worker);
      if (profile_.waits.contains(span.wait)) waits_.add(span.wait);
    }
    tasks_.finish();
    workers_.finish();
    waits_.finish();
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
        trees_.write(json_);
      });
    });
  }

 private:
  void write_facts() {
    json_.field("pid", profile_.header.pid)
        .field("period", profile_.header.period_ns)
        .field("duration", profile_.duration_ns())
        .field("from", selection_.filter().from_ns)
        .field("to", std::min(selection_.filter().to_ns, profile_.duration_ns()))
        .field("achievedHz", profile_.achieved_hz())
        .field("allTasks", profile_.run.all_tasks)
        .field("filtered", !selection_.is_everything())
        // Recordings that are read as one have no clock in common.
        .field("hasCycles", !profile_.run.clock.empty())
        .field("firstCycles", std::to_string(static_cast<std::uint64_t>(first_cycles_)))
        .field("mostSamples", kMostSpans)
        .field("slot", spans_.slot_ns)
        .field("tasksMerged", spans_.tasks_merged);
  }

  void write_words() {
    const auto lines = [](auto& table) { table.texts("text", printable); };
    write_table(json_, "command", profile_.run.command, lines);
    write_table(json_, "warnings", warnings_about(profile_), lines);
    write_table(json_, "drops", drop_reasons(), [](auto& table) {
      table.numbers("code", std::identity());
      table.texts("name", [](DropReason reason) { return name_of(reason); });
      table.texts("explanation", explanation_of);
    });
    write_table(json_, "waits", waits_.ids(), [&](auto& table) {
      table.texts("reason", [&](auto id) { return printable(profile_.waits.at(id).reason); });
      table.texts("object", [&](auto id) { return pointer_text(profile_.waits.at(id).object); });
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
      table.texts("name", [&](WorkerId id) { return printable(profile_.worker(id).name); });
    });
  }

  // Row 0 of "tasks" and of "groups" stands for no task.
  void write_tasks() {
    std::vector<std::string> groups;
    std::unordered_map<std::string, std::size_t> group_rows;
    const auto group_of = [&](TaskId id) {
      const auto [group, is_new] = group_rows.try_emplace(task_kind(profile_, id), groups.size());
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
    });
    write_table(json_, "groups", groups, [](auto& table) { table.texts("name", std::identity()); });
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
      table.numbers("state", &Span::state);
      table.numbers("drop", &Span::drop);
      table.numbers("open", &Span::open);
    });
  }

  // The counter itself passes 2^53 after a few weeks of uptime.
  [[nodiscard]] std::uint64_t since_first(Cycles cycles) const {
    return static_cast<std::uint64_t>(cycles) - static_cast<std::uint64_t>(first_cycles_);
  }

  static std::string pointer_text(std::uint64_t pointer) {
    return pointer == 0 ? "" : fmt::format("{:#x}", pointer);
  }

  const Selection& selection_;
  const Profile& profile_;
  Json json_;
  CallTrees trees_;
  Spans spans_;
  Cycles first_cycles_;
  Numbering<TaskId> tasks_;
  Numbering<WorkerId> workers_;
  Numbering<std::uint32_t> waits_;
};

}  // namespace

void write_page_data(Output& out, const Selection& selection) { PageData(out, selection).write(); }

}  // namespace fiberscope
