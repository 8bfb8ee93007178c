#include "call_site.hpp"

#include <algorithm>

namespace fiberscope::inspect {
namespace {

enum class IndirectCalls : std::uint8_t { kPass, kStop };

class PathWalk {
 public:
  PathWalk(ProgramCode& program, Location function, IndirectCalls indirect_calls)
      : program_(program),
        module_(function.module),
        code_(*program.module(function.module)),
        region_(code_.region_of(function.address)),
        indirect_calls_(indirect_calls) {}

  Paths from(std::uint64_t start) && {
    go_on(start);
    while (!pending_.empty()) {
      const Instruction instruction = code_.decode(pending_.back());
      pending_.pop_back();
      if (paths_.instructions.insert(instruction.address).second) visit(instruction);
    }
    return std::move(paths_);
  }

 private:
  void go_on(std::uint64_t address) {
    if (address < region_.end) return pending_.push_back(address);
    paths_.runs_out = true;
  }

  // Whether control comes back.
  bool note_call(const Instruction& instruction) {
    const Callee callee = program_.callee_of(module_, instruction);
    const Callee::Kind outcome = program_.outcome_of(callee).kind;
    paths_.aborts |= outcome == Callee::kAborts;
    paths_.exits |= outcome == Callee::kExits;
    paths_.throws |= outcome == Callee::kThrows;
    paths_.has_indirect_call |= outcome == Callee::kIndirect;
    if (outcome < Callee::kAborts) paths_.calls.insert(instruction.address);
    if (outcome == Callee::kLibrary) paths_.library_calls.insert(instruction.address);
    // A function that never returns may be the runtime's way out, with the last switch in it.
    paths_.may_switch = paths_.may_switch || callee.kind == Callee::kSwitch ||
                        (callee.kind == Callee::kFunction && program_.may_switch(callee.function));
    const bool is_longjmp = callee.import.find("longjmp") != std::string_view::npos;
    return outcome < Callee::kAborts && !is_longjmp &&
           (outcome != Callee::kIndirect || indirect_calls_ == IndirectCalls::kPass);
  }

  // A tail call through a pointer comes after the frame is taken down. A `switch` does not.
  [[nodiscard]] bool is_after_epilogue(const Instruction& jump) const {
    constexpr std::ptrdiff_t kCloseBy = 4;
    const auto here = paths_.instructions.find(jump.address);
    const auto first = std::ranges::prev(here, kCloseBy, paths_.instructions.begin());
    return std::any_of(first, here, [&](std::uint64_t address) {
      const Instruction earlier = code_.decode(address);
      return earlier.flow == Flow::kNext &&
             std::ranges::any_of(earlier.steps, [&](const Step& step) {
               return step.writes(code_.convention().sp);
             });
    });
  }

  void visit_jump(const Instruction& jump) {
    if (jump.target >= region_.start && jump.target < region_.end) {
      return pending_.push_back(jump.target);
    }
    if (program_.callee_of(module_, jump).kind == Callee::kIndirect && !is_after_epilogue(jump)) {
      paths_.has_computed_jump = paths_.may_switch = true;
      return;
    }
    paths_.returns |= note_call(jump);
  }

  void note_effects(const Instruction& instruction) {
    const CallingConvention& rules = code_.convention();
    for (const Step& step : instruction.steps) {
      if (step.kind != Step::kStore) {
        paths_.keeps_a_value |= std::ranges::count(rules.callee_saved, step.to) != 0;
      } else if (step.to != rules.sp && step.to != rules.fp) {
        paths_.stores.insert(instruction.address);
      }
    }
  }

  void visit(const Instruction& instruction) {
    note_effects(instruction);
    switch (instruction.flow) {
      case Flow::kNext: return go_on(instruction.end());
      case Flow::kBranch: go_on(instruction.end()); [[fallthrough]];
      case Flow::kJump: return visit_jump(instruction);
      case Flow::kCall:
        if (note_call(instruction)) go_on(instruction.end());
        return;
      case Flow::kReturn: paths_.returns = true; return;
      case Flow::kTrap: paths_.aborts = true; return;
      case Flow::kUndecoded: paths_.has_computed_jump = paths_.may_switch = true; return;
    }
  }

  ProgramCode& program_;
  std::uint32_t module_;
  const ModuleCode& code_;
  Region region_;
  IndirectCalls indirect_calls_;
  Paths paths_;
  std::vector<std::uint64_t> pending_;
};

// Where a task that is parked in an inlined switch goes on: at the label whose address the switch
// takes, or else at the function's own return. Nothing if neither is found.
std::optional<std::uint64_t> end_of_inlined_switch(const ModuleCode& code, std::uint64_t site) {
  const Region region = code.region_of(site);
  std::optional<std::uint64_t> label;
  for (const Instruction& instruction : code.decode(region)) {
    for (const Step& step : instruction.steps) {
      const auto address = static_cast<std::uint64_t>(step.offset);
      const bool takes_label = step.kind == Step::kMove && step.from == kModuleBase &&
                               address > region.start && address < region.end;
      if (takes_label) label = address;
    }
    if (instruction.falls_through()) continue;
    if (instruction.address >= site) {
      return label || instruction.flow != Flow::kReturn ? label : instruction.address;
    }
    if (instruction.flow == Flow::kReturn) label.reset();
  }
  return std::nullopt;
}

}  // namespace

CallSite study_call_site(ProgramCode& program, Location frame) {
  CallSite site{.function = program.function_of(frame)};
  const ModuleCode& code = *program.module(frame.module);
  const auto walk = [&](Location function, std::uint64_t start, IndirectCalls indirect_calls) {
    return PathWalk(program, function, indirect_calls).from(start);
  };
  std::uint64_t resumes_at = frame.address + 1;
  Instruction before = code.decode(site.function.address);
  while (before.end() < resumes_at) before = code.decode(before.end());

  site.is_planted_return = before.end() == resumes_at && before.flow != Flow::kCall &&
                           code.decode(resumes_at).flow == Flow::kReturn;
  Location resumes_in = site.function;
  if (before.end() == resumes_at && before.flow == Flow::kCall) {
    const Callee callee = program.callee_of(frame.module, before);
    site.call = before.address;
    site.is_direct = callee.kind != Callee::kIndirect;
    // What comes after a call that cannot return belongs to another path.
    site.after.runs_out = program.outcome_of(callee).kind >= Callee::kAborts;
  } else if (before.address == frame.address && program.is_in_switch_routine(frame)) {
    site.call = frame.address;
    site.is_direct = true;
    const auto end = end_of_inlined_switch(code, frame.address);
    if (!end) {
      site.after.has_computed_jump = site.after.may_switch = true;
      return site;
    }
    resumes_at = *end;
  } else {
    // The runtime planted this return address, and it may be the start of a function.
    resumes_in = {frame.module, resumes_at};
  }
  if (!site.after.runs_out) {
    site.after = walk(resumes_in, resumes_at, IndirectCalls::kPass);
    site.returns_directly = walk(resumes_in, resumes_at, IndirectCalls::kStop).returns;
  }
  if (site.call == 0) {
    // What is planted only to end the process is a guard against a return, as an abort is.
    if (site.after.exits && site.after.calls.empty()) site.after = {.aborts = true};
    return site;
  }
  const Paths whole = walk(site.function, site.function.address, IndirectCalls::kPass);
  site.follows_indirect_call = whole.instructions.contains(site.call) &&
                               !walk(site.function, site.function.address, IndirectCalls::kStop)
                                    .instructions.contains(site.call);
  site.follows_store = !std::ranges::includes(site.after.stores, whole.stores);
  site.follows_work = std::ranges::any_of(whole.calls, [&](std::uint64_t call) {
    return call != site.call && !site.after.calls.contains(call) &&
           !whole.library_calls.contains(call);
  });
  return site;
}

bool tail_calls_after_indirect_call(ProgramCode& program, Location function, Callee callee) {
  const auto has_tail_call = [&](IndirectCalls indirect_calls) {
    const Paths paths = PathWalk(program, function, indirect_calls).from(function.address);
    return std::ranges::any_of(paths.calls, [&](std::uint64_t address) {
      const Instruction call = program.module(function.module)->decode(address);
      return call.flow != Flow::kCall && program.callee_of(function.module, call) == callee;
    });
  };
  return has_tail_call(IndirectCalls::kPass) && !has_tail_call(IndirectCalls::kStop);
}

}  // namespace fiberscope::inspect
