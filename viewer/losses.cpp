#include "losses.hpp"

#include "table.hpp"

namespace fiberscope {
namespace {

// Some explanations end with their remedy, after this.
constexpr std::string_view kBeforeRemedy = "; ";

std::string_view cause_of(DropReason reason) {
  const std::string_view explanation = explanation_of(reason);
  return explanation.substr(0, explanation.find(kBeforeRemedy));
}

std::string_view remedy_of(DropReason reason) {
  switch (reason) {
    case DropReason::kTaskFinished:
    case DropReason::kMidSwitch:
    case DropReason::kResumedDuringWalk:
      return "none is needed for a few; for tasks that switch very often, record with --trace";
    case DropReason::kStaleSticky:
    case DropReason::kUnknownStack:
    case DropReason::kNoContext: return "test the scheduler's hooks with `fiberscope check`";
    case DropReason::kSuspendTimeout:
      return "none is needed for a few; for many, find the long call with `strace -T`";
    case DropReason::kBufferFull: return "raise --max-size, lower the rate, or free some disk";
    case DropReason::kFileDamaged: return "copy the file again from where it was recorded";
    case DropReason::kCallbackFailed: return "mend the callback that the program gave its session";
    case DropReason::kOther: return "write the page with a later fiberscope";
    default: break;
  }
  const std::string_view rest = explanation_of(reason).substr(cause_of(reason).size());
  return rest.empty() ? "none is known" : rest.substr(kBeforeRemedy.size());
}

}  // namespace

void write_drop_reasons(Json& json, const Selection& selection) {
  // What could not be read has no time, worker or task, and so passes no filter.
  const auto unplaced = [&](DropReason reason) {
    const bool counts = reason == DropReason::kFileDamaged && selection.is_everything();
    return counts ? selection.profile().counts[reason].count : 0;
  };
  write_table(json, "drops", drop_reasons(), [&](auto& table) {
    table.numbers("code", std::identity());
    table.texts("name", [](DropReason reason) { return name_of(reason); });
    table.texts("cause", cause_of);
    table.texts("remedy", remedy_of);
    table.numbers("unplaced", unplaced);
  });
}

}  // namespace fiberscope
