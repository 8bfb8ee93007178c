// A runtime starts each task in a launcher: a function of its own that calls the task's body, as a
// rule through a pointer, and then switches away for the last time. A stack is that of a finished
// task if resuming it could only crash, or if its launcher has got past the body.
//
// Hiding a task that waits is worse than listing one that has finished, so each rule is narrow.
#include "inspect/exit_judge.hpp"

#include <algorithm>
#include <span>

#include "call_site.hpp"

namespace fiberscope::inspect {
namespace {

using Verdict = SuspectStack::Verdict;
// Innermost first. Null stands for a frame in generated code.
using Sites = std::span<const CallSite* const>;

// A Boost fiber waits here until the dispatcher frees it. Its body is inlined into its launcher, so
// only the name tells.
constexpr std::string_view kBoostTerminate = "_ZN5boost6fibers7context9terminateEv";

// What happens when the outermost frame returns.
enum class Root : std::uint8_t { kCrashes, kEndsTask, kUnknown };

bool is_direct(const CallSite* site) { return site != nullptr && site->is_direct; }

bool never_switches(const CallSite* site) {
  return site != nullptr && !site->after.may_switch &&
         (site->after.returns ? site->returns_directly : !site->after.has_indirect_call);
}

// Whether these frames, once resumed, could only crash.
bool is_dead_end(Sites sites, Root root) {
  for (std::size_t index = 0; index < sites.size(); ++index) {
    if (!never_switches(sites[index])) return false;
    const Paths& after = sites[index]->after;
    if (after.returns) continue;
    // A body may wait and then abort on purpose, as a watchdog does.
    const Sites outer = sites.subspan(index + 1);
    const bool is_in_body = std::ranges::any_of(outer, [](const CallSite* site) {
      return site == nullptr || (site->call != 0 && !site->is_direct);
    });
    return !after.exits && (after.aborts || after.runs_out) &&
           (!is_in_body || is_dead_end(outer, root));
  }
  return root == Root::kCrashes;
}

// Whether nothing is left to do but to return.
bool only_returns(Sites sites) {
  return std::ranges::all_of(sites, [](const CallSite* site) {
    return is_direct(site) && site->after.returns && site->after.calls.empty();
  });
}

// Whether the launcher at the end of `sites` has called what ends the process if it is resumed.
bool is_in_last_resort(Sites sites) {
  for (auto site = sites.rbegin(); site != sites.rend() && is_direct(*site); ++site) {
    const Paths& after = (*site)->after;
    if (!after.returns && !after.throws && (after.aborts || after.exits) &&
        !(*site)->is_in_loop()) {
      return true;
    }
  }
  return false;
}

class ExitJudge {
 public:
  ExitJudge(const Profile& profile, const std::map<std::uint32_t, std::string>& files)
      : profile_(profile), program_(profile, files) {}

  Verdict verdict_on(const SuspectStack& suspect) {
    std::vector<const CallSite*> sites;
    for (const Location frame : frames_of(suspect)) {
      const bool is_generated = !profile_.modules.contains(frame.module);
      if (!is_generated && program_.module(frame.module) == nullptr) return Verdict::kUndecided;
      sites.push_back(is_generated ? nullptr : &site_at(frame));
      if (!is_generated && symbol_of(*sites.back()) == kBoostTerminate) return Verdict::kFinished;
    }
    if (suspect.entry && program_.module(suspect.entry->module) == nullptr) {
      return Verdict::kUndecided;
    }
    const Root root = suspect.entry                      ? Root::kEndsTask
                      : suspect.returns_to == Location{} ? Root::kCrashes
                                                         : Root::kUnknown;
    if (sites.empty()) return Verdict::kWaiting;
    if (is_complete_coroutine(sites)) return Verdict::kFinished;
    // Its first function ended in a tail call of the switch, and left only the runtime's own word.
    const bool has_one_frame = profile_.node(suspect.stack).caller == StackId::kEmpty;
    if (has_one_frame && sites.front() != nullptr && sites.front()->is_planted_return) {
      return Verdict::kFinished;
    }
    // The entry function stands for a stack with no frames.
    if (suspect.entry == profile_.node(suspect.stack).location) {
      return tail_calls_after_indirect_call(program_, *suspect.entry, {Callee::kSwitch})
                 ? Verdict::kFinished
                 : Verdict::kWaiting;
    }
    // A task that has done nothing but park is there to be parked, as in a test.
    const bool has_worked =
        is_in_planted_exit(sites) || std::ranges::any_of(sites, [](const CallSite* site) {
          return site != nullptr && site->follows_work;
        });
    if ((has_worked && is_dead_end(sites, root)) ||
        (suspect.entry && has_only_to_return(sites, *suspect.entry))) {
      return Verdict::kFinished;
    }
    Verdict verdict = Verdict::kWaiting;
    for (std::size_t index = 0; index < sites.size() && verdict != Verdict::kFinished; ++index) {
      const Verdict as_launcher = verdict_on_launcher(sites, index, root);
      if (as_launcher != Verdict::kWaiting) verdict = as_launcher;
    }
    return verdict;
  }

 private:
  // With the place that the outermost one returns to.
  [[nodiscard]] std::vector<Location> frames_of(const SuspectStack& suspect) const {
    std::vector<Location> frames;
    for (StackId id = suspect.stack; id != StackId::kEmpty; id = profile_.node(id).caller) {
      frames.push_back(profile_.node(id).location);
    }
    if (profile_.modules.contains(suspect.returns_to.module)) frames.push_back(suspect.returns_to);
    return frames;
  }

  const CallSite& site_at(Location frame) {
    auto known = sites_.find(frame);
    if (known == sites_.end())
      known = sites_.emplace(frame, study_call_site(program_, frame)).first;
    return known->second;
  }

  std::string_view symbol_of(const CallSite& site) {
    const auto* symbol = program_.module(site.function.module)->symbol_at(site.function.address);
    return symbol != nullptr ? std::string_view(symbol->name) : "";
  }

  // A coroutine of Boost.Coroutine2 switches once more after its body has returned, and stays there
  // while its object lives. A body that is inlined into the same function has that switch ahead.
  bool is_complete_coroutine(Sites sites) {
    for (const CallSite* site : sites) {
      if (site == nullptr) return false;
      const std::string_view name = symbol_of(*site);
      const bool is_of_context =
          name.starts_with("_ZN5boost7context") || name.starts_with("_ZNO5boost7context");
      if (name.find("11coroutines2") != std::string_view::npos &&
          name.find("13control_block") != std::string_view::npos) {
        const bool is_launcher = is_of_context || name.starts_with("_ZZN5boost11coroutines2");
        const ModuleCode& code = *program_.module(site->function.module);
        return is_launcher && std::ranges::none_of(site->after.calls, [&](std::uint64_t call) {
                 return code.decode(call).target == code.decode(site->call).target;
               });
      }
      if (!is_of_context) return false;
    }
    return false;
  }

  // A scheduler with a routine of its own may have the body return into a function that only marks
  // the task as done and leaves. That function is then the outermost frame.
  [[nodiscard]] bool is_in_planted_exit(Sites sites) const {
    return sites.back() != nullptr && sites.back()->follows_store &&
           std::ranges::any_of(profile_.switch_routines, [](const auto& entry) {
             return entry.second.how == SwitchRoutine::kRedirected;
           });
  }

  // For a task that may end by returning from `entry`, which has called a body.
  bool has_only_to_return(Sites sites, Location entry) {
    if (!only_returns(sites)) return false;
    return sites.back()->function == entry
               ? sites.back()->follows_indirect_call
               : tail_calls_after_indirect_call(program_, entry,
                                                {Callee::kFunction, sites.back()->function});
  }

  Verdict verdict_on_launcher(Sites sites, std::size_t index, Root root) {
    const Sites inner = sites.first(index);
    const Sites outer = sites.subspan(index + 1);
    // A task that waits for something does so in a loop, somewhere, or under a body.
    if (!is_direct(sites[index]) || std::ranges::any_of(inner, [](const CallSite* site) {
          return site == nullptr || site->is_in_loop();
        })) {
      return Verdict::kWaiting;
    }
    const CallSite& launcher = *sites[index];
    // A body returns to a frame that goes on to switch. A launcher has nowhere to return to.
    const bool is_outermost = outer.empty() || is_dead_end(outer, root);
    if (!is_outermost) return Verdict::kWaiting;

    const bool is_one_shot =
        never_switches(&launcher) && (root != Root::kEndsTask || !launcher.after.returns);
    const bool repeats_last_switch = !launcher.after.returns && launcher.after.calls.size() == 1 &&
                                     launcher.after.calls.contains(launcher.call);
    const bool is_pooled =
        !launcher.after.returns && launcher.is_in_loop() && launcher.after.has_indirect_call;
    const bool is_past_body = launcher.follows_indirect_call &&
                              std::ranges::all_of(inner, is_direct) &&
                              (is_one_shot || repeats_last_switch || is_pooled);
    // A loop that counts its turns, say, is doing something.
    const bool is_idle = launcher.after.stores.empty() && !launcher.after.keeps_a_value;
    if (is_past_body && repeats_last_switch && is_idle) return Verdict::kFinished;
    if (!is_past_body && !is_in_last_resort(sites.first(index + 1))) return Verdict::kWaiting;
    // A loop of the program's own that makes a virtual call and yields has the same shape.
    if (has_parked_in_body(launcher)) return Verdict::kFinished;
    return is_past_body ? Verdict::kUndecided : Verdict::kWaiting;
  }

  // Whether some task was parked under an earlier call in the launcher, and under a pointer.
  bool has_parked_in_body(const CallSite& launcher) {
    const ModuleCode& code = *program_.module(launcher.function.module);
    const Region region = code.region_of(launcher.function.address);
    return std::ranges::any_of(parked_stacks(), [&](const std::vector<Location>& frames) {
      const auto found = std::find_if(frames.rbegin(), frames.rend(), [&](Location frame) {
        return frame.module == launcher.function.module &&
               frame.address - region.start < region.end - region.start;
      });
      if (found == frames.rend()) return false;
      const CallSite& body = site_at(*found);
      if (body.call == launcher.call || !body.after.instructions.contains(launcher.call)) {
        return false;
      }
      return !body.is_direct || (!launcher.follows_indirect_call &&
                                 std::any_of(found, frames.rend(), [&](Location frame) {
                                   return program_.module(frame.module) == nullptr ||
                                          !site_at(frame).is_direct;
                                 }));
    });
  }

  const std::vector<std::vector<Location>>& parked_stacks() {
    if (!parked_stacks_.empty()) return parked_stacks_;
    std::set<StackId> seen;
    for (const SuspectStack& suspect : profile_.suspects) {
      if (seen.insert(suspect.stack).second) parked_stacks_.push_back(frames_of(suspect));
    }
    for (const Sample& sample : profile_.samples) {
      if (sample.state == SampleState::kParked && seen.insert(sample.stack).second) {
        parked_stacks_.push_back(frames_of({sample.stack}));
      }
    }
    return parked_stacks_;
  }

  const Profile& profile_;
  ProgramCode program_;
  std::map<Location, CallSite> sites_;
  std::vector<std::vector<Location>> parked_stacks_;
};

}  // namespace

void judge_exits(Profile& profile, const std::map<std::uint32_t, std::string>& files) {
  bool any_finished = false;
  ExitJudge judge(profile, files);
  for (SuspectStack& suspect : profile.suspects) {
    if (suspect.verdict != Verdict::kUndecided) continue;
    suspect.verdict = judge.verdict_on(suspect);
    any_finished |= suspect.verdict == Verdict::kFinished;
  }
  if (any_finished) remove_finished_tasks(profile);
  backdate_unannounced_ends(profile);
}

}  // namespace fiberscope::inspect
