// Which switch routines were found in the program, and which of them were followed.
#include "../routine_names.hpp"
#include "analysis/blind_spots.hpp"
#include "analysis/json.hpp"
#include "analysis/names.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

std::string routine_place(const SwitchRoutine& routine) {
  if (is_unknown_name(routine)) return "--switch " + routine.name;
  if (is_unsearched_module(routine)) return routine.module;
  if (routine.name.empty()) return routine_name(routine);
  return fmt::format("{} at {}+{:#x}", routine_name(routine), base_name(routine.module),
                     routine.address);
}

std::string_view routine_fate(const SwitchRoutine& routine) {
  if (routine.followed()) return routine.how;
  if (is_unknown_name(routine)) return "not found";
  return is_unsearched_module(routine) ? "not searched" : "not followed";
}

}  // namespace

void print_routine_summary(Output& out, const Profile& profile, std::string_view prefix) {
  std::vector<const SwitchRoutine*> followed;
  std::size_t left_alone = 0;
  for (const auto& [id, routine] : profile.switch_routines) {
    if (routine.followed()) {
      followed.push_back(&routine);
    } else if (!is_unknown_name(routine) && !is_unsearched_module(routine)) {
      ++left_alone;
    }
  }
  if (profile.status.from_outside) {
    if (followed.empty()) return;
    return out.print("{}switches: found tasks parked by {}\n", prefix,
                     printable(list_routines(followed)));
  }
  if (followed.empty() && left_alone == 0) return;
  // If those that were left alone may have been used, a warning names them and gives the reason.
  const std::string rest =
      left_alone == 0
          ? ""
          : fmt::format(" ({} not followed{}; see `info`)", format_count(left_alone, "routine"),
                        SwitchCoverage(profile).unfollowed_ns == 0 ? ", nor seen in use" : "");
  out.print("{}switches: followed {}{}\n", prefix,
            followed.empty() ? "none" : printable(list_routines(followed)), rest);
}

void print_routines(Output& out, const Profile& profile) {
  constexpr std::string_view kRow = "{:<13} {:<8} {}";
  if (profile.switch_routines.empty()) return;
  out.print("\n{}\n",
            out.styled(Style::kFaint, fmt::format(kRow, "how", "kind", "switch routine")));
  for (const auto& [id, routine] : profile.switch_routines) {
    const bool has_code = !is_unknown_name(routine) && !is_unsearched_module(routine);
    const std::string row =
        fmt::format(kRow, routine_fate(routine), has_code ? routine.kind : "-",
                    routine_place(routine) + (routine.reason.empty() ? "" : ": ") + routine.reason);
    out.print("{}\n", printable(row));
  }
}

void write_routines(Json& json, const Profile& profile) {
  json.key("switch_routines").array([&] {
    for (const auto& entry : profile.switch_routines) {
      const SwitchRoutine& routine = entry.second;
      json.object([&] {
        json.field("module", routine.module)
            .field("address", routine.address)
            .field("name", is_unknown_name(routine) ? routine.name : demangle(routine.name))
            .field("kind", routine.kind)
            .field("followed", routine.followed())
            .field("how", routine.how)
            .field("reason", routine.reason);
      });
    }
  });
}

}  // namespace fiberscope
