#include <cstring>

#include "analysis/kinds.hpp"
#include "analysis/reports.hpp"
#include "analysis/symbolize.hpp"
#include "analysis/waits.hpp"
#include "fiberscope/report.h"
#include "inspect/exit_judge.hpp"
#include "inspect/held_mutexes.hpp"

using namespace fiberscope;

int fiberscope_report_print(const void* bytes, size_t size, const fiberscope_report_options* given,
                            FILE* out) {
  if (out == nullptr) return -1;
  try {
    fiberscope_report_options plain{};
    if (given != nullptr) std::memcpy(&plain, given, std::min(given->size, sizeof plain));
    ReportOptions options;
    if (plain.flat != 0) options.view = View::kFlat;
    if (plain.by != nullptr) options.by = parse_grouping(plain.by);
    Filter filter;
    if (plain.threads != nullptr) filter.threads = ThreadMask(plain.threads);
    if (plain.tasks != nullptr) filter.tasks = TaskMask(plain.tasks);

    Profile profile = read_profile({static_cast<const char*>(bytes), bytes != nullptr ? size : 0});
    inspect::judge_exits(profile);
    inspect::find_held_mutexes(profile);
    symbolize(profile, {});
    explain_waits(profile);
    name_tasks_by_kind(profile);
    Output output(out);
    print_report(output, Selection(profile, filter), options);
    output.finish();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(out, "fiberscope: %s\n", error.what());
    return -1;
  }
}
