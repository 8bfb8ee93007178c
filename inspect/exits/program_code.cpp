#include "program_code.hpp"

#include <algorithm>
#include <filesystem>

#include "../code/evaluator.hpp"

namespace fiberscope::inspect {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

std::optional<Callee::Kind> kind_by_name(std::string_view name) {
  if (is_one_of(name, {"abort", "__assert_fail", "__stack_chk_fail", "_ZSt9terminatev"})) {
    return Callee::kAborts;
  }
  if (is_one_of(name, {"exit", "quick_exit", "_exit", "_Exit", "pthread_exit", "err", "errx"})) {
    return Callee::kExits;
  }
  if (is_one_of(name, {"__cxa_throw", "__cxa_rethrow", "_Unwind_Resume"}) ||
      (name.starts_with("_ZSt") && name.find("__throw_") != std::string_view::npos)) {
    return Callee::kThrows;
  }
  if (is_one_of(name, {"swapcontext", "setcontext", "longjmp", "_longjmp", "siglongjmp",
                       "__longjmp_chk", "jump_fcontext", "ontop_fcontext"})) {
    return Callee::kSwitch;
  }
  return std::nullopt;
}

// None of their functions switches, but for those that kind_by_name() knows.
bool is_runtime_library(const ModuleInfo& module) {
  const std::string name = std::filesystem::path(module.path).filename();
  return std::ranges::any_of(std::array{"libc.so", "libm.so", "libstdc++.so", "libc++", "libgcc_s.",
                                        "ld-linux", "libfiberscope"},
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

// The import that the last instruction run went to, if it went through a slot of the loader's.
std::string_view import_reached(const ModuleCode& code, const Evaluator& evaluator) {
  const Value destination = evaluator.destination();
  const auto slot = destination.offset == 0 ? evaluator.source_of(destination) : std::nullopt;
  if (!slot || slot->symbol != kModuleBase) return {};
  return code.import_at(static_cast<std::uint64_t>(slot->offset));
}

}  // namespace

const ModuleCode* ProgramCode::module(std::uint32_t id) {
  const auto [entry, is_new] = modules_.try_emplace(id);
  Module& loaded = entry->second;
  const auto info = profile_.modules.find(id);
  if (is_new && info != profile_.modules.end()) {
    loaded.file = ElfFile::open(files_.contains(id) ? files_.at(id) : info->second.path);
    if (loaded.file && loaded.file->is_build(info->second.build_id, info->second.modified_ns)) {
      loaded.tables = extra_tables(*loaded.file, info->second.path);
      loaded.code = ModuleCode::of(*loaded.file, loaded.tables);
    }
  }
  return loaded.code.get();
}

Location ProgramCode::function_of(Location place) {
  return {place.module, module(place.module)->region_of(place.address).start};
}

bool ProgramCode::is_in_switch_routine(Location place) {
  return std::ranges::any_of(profile_.switch_routines, [&](const auto& entry) {
    const SwitchRoutine& routine = entry.second;
    const std::string& path = profile_.modules.at(place.module).path;
    std::error_code unreadable;
    return place.address - routine.address < routine.size &&
           routine.kind != name_of(SwitchKind::kSetjmp) &&
           (routine.module == path ||
            std::filesystem::equivalent(routine.module, path, unreadable));
  });
}

bool ProgramCode::is_of_runtime_library(std::uint32_t module_id) const {
  const auto info = profile_.modules.find(module_id);
  return info != profile_.modules.end() && is_runtime_library(info->second);
}

Callee ProgramCode::import_called(std::string_view name) {
  if (const auto kind = kind_by_name(name)) return {*kind, {}, name};
  if (const auto known = imports_.find(name); known != imports_.end()) return known->second;
  // Entered first, because an export may be a stub that leads back here.
  Callee& callee = imports_[name] = {Callee::kLibrary, {}, name};
  for (const auto& [id, info] : profile_.modules) {
    const ModuleCode* code = is_runtime_library(info) ? nullptr : module(id);
    if (const auto* symbol = code != nullptr ? code->export_named(name) : nullptr) {
      return callee = callee_at({id, symbol->address});
    }
  }
  return callee;
}

Callee ProgramCode::callee_at(Location place) {
  if (const auto known = callees_.find(place); known != callees_.end()) return known->second;
  if (is_in_switch_routine(place)) return callees_[place] = {Callee::kSwitch};
  // The longest of the loader's stubs: a landing pad, three that read the slot, one that
  // authenticates the pointer, and the jump.
  constexpr int kStubInstructions = 6;
  const ModuleCode& code = *module(place.module);
  Evaluator evaluator(code.convention());
  Instruction next = code.decode(place.address);
  for (int count = 1; count < kStubInstructions && next.flow == Flow::kNext; ++count) {
    evaluator.run(next);
    next = code.decode(next.end());
  }
  evaluator.run(next);
  const std::string_view name = next.flow == Flow::kJump ? import_reached(code, evaluator) : "";
  return callees_[place] = name.empty() ? Callee{Callee::kFunction, place} : import_called(name);
}

Callee ProgramCode::callee_of(std::uint32_t module_id, const Instruction& instruction) {
  if (instruction.target != 0) return callee_at({module_id, instruction.target});
  const ModuleCode& code = *module(module_id);
  Evaluator evaluator(code.convention());
  evaluator.run(instruction);
  const std::string_view name = import_reached(code, evaluator);
  return name.empty() ? Callee{} : import_called(name);
}

bool ProgramCode::may_switch(Location function) {
  if (const auto known = may_switch_.find(function); known != may_switch_.end()) {
    return known->second;
  }
  // About a tenth of a second of decoding. What a task does on its way out takes far less.
  constexpr std::size_t kMostInstructions = 50'000;
  std::set<Location> seen;
  std::vector<Location> pending{function};
  while (!pending.empty()) {
    const Location at = pending.back();
    pending.pop_back();
    if (!seen.insert(at).second) continue;
    const ModuleCode& code = *module(at.module);
    const Instruction instruction = code.decode(at.address);
    bool goes_on = instruction.falls_through();
    if (instruction.flow == Flow::kCall || instruction.flow == Flow::kJump ||
        instruction.flow == Flow::kBranch) {
      const Callee callee = callee_of(at.module, instruction);
      if (callee.kind == Callee::kSwitch) return may_switch_[function] = true;
      if (callee.kind == Callee::kFunction) pending.push_back(callee.function);
      if (instruction.flow == Flow::kCall) goes_on = outcome_of(callee).kind < Callee::kAborts;
    }
    if (goes_on) pending.push_back({at.module, instruction.end()});
    if (seen.size() > kMostInstructions) return may_switch_[function] = true;
  }
  return may_switch_[function] = false;
}

Callee ProgramCode::outcome_of(Callee callee) {
  if (callee.kind == Callee::kFunction) callee.kind = ending_of(callee.function);
  return callee;
}

// kFunction if it may return.
Callee::Kind ProgramCode::ending_of(Location function) {
  // A wrapper of abort() is seldom wrapped more than once again.
  constexpr std::size_t kDeepest = 3;
  if (const auto known = endings_.find(function); known != endings_.end()) return known->second;
  if (depth_ == kDeepest) return Callee::kFunction;
  const ModuleCode& code = *module(function.module);
  const Region region = code.region_of(function.address);
  ++depth_;
  std::optional<Callee::Kind> ending;
  const auto note = [&](Callee::Kind kind) { ending = std::max(ending.value_or(kind), kind); };
  bool may_return = false;
  std::set<std::uint64_t> seen;
  for (std::vector<std::uint64_t> pending{function.address}; !pending.empty() && !may_return;) {
    const Instruction instruction = code.decode(pending.back());
    pending.pop_back();
    if (!seen.insert(instruction.address).second) continue;
    const bool stays = instruction.target >= region.start && instruction.target < region.end;
    bool goes_on = instruction.falls_through();
    if (instruction.flow == Flow::kReturn || instruction.flow == Flow::kUndecoded) {
      may_return = true;
    } else if (instruction.flow == Flow::kTrap) {
      note(Callee::kAborts);
    } else if (stays && instruction.flow != Flow::kCall) {
      pending.push_back(instruction.target);
    } else if (instruction.flow != Flow::kNext) {
      const Callee::Kind kind = outcome_of(callee_of(function.module, instruction)).kind;
      if (kind >= Callee::kAborts) note(kind);
      may_return = kind < Callee::kAborts && instruction.flow != Flow::kCall;
      goes_on &= kind < Callee::kAborts || instruction.flow == Flow::kBranch;
    }
    // Only a call that cannot return is the last thing in a function. How it ends is not known.
    if (goes_on && instruction.end() >= region.end) note(Callee::kThrows);
    if (goes_on && instruction.end() < region.end) pending.push_back(instruction.end());
  }
  --depth_;
  return endings_[function] = may_return ? Callee::kFunction : ending.value_or(Callee::kThrows);
}

}  // namespace fiberscope::inspect
