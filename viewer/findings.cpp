#include "findings.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/labels.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

// Of each list. The tabs have the rest.
constexpr std::size_t kMostActivities = 4;

}  // namespace

Findings::Findings(Overview overview) : overview_(std::move(overview)) {
  std::erase_if(overview_.waiting,
                [&](const Activity& row) { return !overview_.is_worth_showing(row); });
  all_kinds_ = overview_.running.size();
  all_places_ = overview_.waiting.size();
  for (auto* list : {&overview_.running, &overview_.waiting}) {
    list->resize(std::min(list->size(), kMostActivities));
  }
}

void Findings::number(Numbering<TaskId>& tasks) const {
  for (const Finding& finding : overview_.findings) tasks.add(finding.task);
  for (const auto* list : {&overview_.running, &overview_.waiting}) {
    for (const Activity& row : *list) tasks.add(row.task == kUnknownTask ? TaskId{} : row.task);
  }
}

void Findings::write_facts(Json& json) const {
  json.field("runningTime", overview_.running_ns).field("span", overview_.span_ns);
  json.field("runningKinds", all_kinds_).field("waitingPlaces", all_places_);
}

void Findings::write(Json& json, const Numbering<TaskId>& tasks) const {
  write_table(json, "findings", overview_.findings, [&](auto& table) {
    table.numbers("kind", &Finding::kind);
    table.texts("title", &Finding::title);
    // Printable texts have no tabs of their own.
    table.texts("details",
                [](const Finding& row) { return fmt::format("{}", fmt::join(row.details, "\t")); });
    table.numbers("task", [&](const Finding& row) { return tasks.row_of(row.task); });
    table.numbers("from", &Finding::from_ns);
    table.numbers("to", &Finding::to_ns);
  });
  const auto write_list = [&](const char* name, const std::vector<Activity>& rows) {
    write_table(json, name, rows, [&](auto& table) {
      table.numbers("task", [&](const Activity& row) {
        return std::max<std::int64_t>(0, tasks.row_of(row.task));
      });
      table.texts("state", &Activity::state);
      table.texts("place", &Activity::place);
      table.numbers("time", &Activity::weight_ns);
      table.numbers("kindTime", &Activity::kind_weight_ns);
    });
  };
  write_list("runningKinds", overview_.running);
  write_list("waitingPlaces", overview_.waiting);
}

}  // namespace fiberscope
