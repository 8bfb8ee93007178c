#include "routines.hpp"

#include "../code/evaluator.hpp"
#include "elf/module_cache.hpp"
#include "inspect/switch_finder.hpp"

namespace fiberscope::inspect {
namespace {

// glibc's swapcontext for AArch64 only saves, and calls setcontext for the rest, so its shape is no
// swap's. In the ucontext_t, the return address is in the place of x1. That is so far
// from the stack pointer that stale frames can pass for one, so it is never guessed at.
constexpr std::int32_t kArmSavedSp = 432;
constexpr ContextLayout kArmSwapcontext = {.pc = {ContextLayout::Place::kRecord, 192 - kArmSavedSp},
                                           .fp = {ContextLayout::Place::kRecord, 416 - kArmSavedSp},
                                           .record_offset = kArmSavedSp};

}  // namespace

bool is_c_library(const LoadedModule* module) {
  if (module == nullptr) return false;
  const std::string name = std::filesystem::path(module->info.path).filename();
  return name.starts_with("libc.so") || name.starts_with("libc-2.");
}

bool is_start_of_ucontext(const Modules& modules, std::uint64_t address) {
  const LoadedModule* module = modules.at(address);
  if (module == nullptr || module->code == nullptr) return false;
  const ModuleCode& code = *module->code;
  const auto* symbol = code.symbol_at(address - module->info.bias);
  if (symbol != nullptr)
    return symbol->name == "__start_context" || symbol->name == "__startcontext";
  const auto* maker = is_c_library(module) ? code.export_named("makecontext") : nullptr;
  if (maker == nullptr) return false;
  // Its address is not exported, but makecontext computes it or loads it from the GOT.
  Evaluator evaluator(code.convention());
  for (const Instruction& instruction : code.decode(code.region_of(maker->address))) {
    evaluator.run(instruction);
    for (Register which = 0; which < kScratch; ++which) {
      const Value wanted{kModuleBase, static_cast<std::int64_t>(address - module->info.bias)};
      const auto slot = evaluator.source_of(evaluator[which]);
      const bool is_from_table =
          slot && slot->symbol == kModuleBase &&
          modules.target().value_at<std::uint64_t>(
              module->info.bias + static_cast<std::uint64_t>(slot->offset)) == address;
      if (evaluator[which] == wanted || is_from_table) return true;
    }
  }
  return false;
}

Routines::Routines(const Modules& modules, Calls& calls) : modules_(modules), calls_(calls) {
  for (const LoadedModule* module : modules.loaded()) {
    if (module->code != nullptr) add(*module);
  }
  constexpr auto kInRecord = ContextLayout::Place::kRecord;
  const auto& buffer = modules.target().identity().abi->jmp_buf;
  routines_.push_back({.record = {.name = "setjmp", .kind = "setjmp"},
                       .kind = SwitchKind::kSetjmp,
                       .layout = {.pc = {kInRecord, buffer.pc - buffer.sp},
                                  .fp = {kInRecord, buffer.fp - buffer.sp},
                                  .record_offset = buffer.sp}});
  for (const LoadedModule* module : modules.loaded()) {
    if (module->code == nullptr) continue;
    for (const ModuleCode::Symbol& symbol : module->code->symbols()) {
      if (symbol.name.ends_with("longjmp") || symbol.name.ends_with("longjmp_chk")) {
        c_longjmps_.insert(symbol.address + module->info.bias);
      }
      if (symbol.name != "__sigsetjmp") continue;
      c_setjmps_.insert(symbol.address + module->info.bias);
      routines_.back().record.module = module->info.path;
      routines_.back().record.address = symbol.address;
    }
  }
  for (std::uint32_t index = 0; index < routines_.size(); ++index) {
    routines_[index].record.id = index + 1;
  }
}

void Routines::add(const LoadedModule& module) {
  const std::uint64_t bias = module.info.bias;
  const bool is_libc = is_c_library(&module);
  for (const SwitchSite& site :
       is_libc ? find_c_library_switches(*module.file, module.tables)
               : find_switches_cached(*module.file, module.tables, cache_folder())) {
    Routine& routine = routines_.emplace_back(
        Routine{.record = {0, module.info.path, site.start, site.end - site.start,
                           std::string(site.name.view()), std::string(name_of(site.kind))},
                .kind = site.kind,
                .code = {site.start + bias, site.end + bias},
                .layout = site.context});
    if (is_libc && !routine.layout.known() && site.name.view() == "swapcontext" &&
        modules_.target().identity().abi->machine == EM_AARCH64) {
      routine.layout = kArmSwapcontext;
    }
    if (routine.layout.resumes_at != 0) routine.layout.resumes_at += bias;
    routine.is_unused = is_libc && std::ranges::none_of(modules_.loaded(), [&](const auto* other) {
                          return other->code != nullptr && other->code->imports(site.name.view());
                        });
  }
}

const std::vector<Routines::Resume>& Routines::resumes_at(std::uint64_t pc) {
  static const std::vector<Resume> kNone;
  if (const auto known = resumes_.find(pc); known != resumes_.end()) return known->second;
  // Data that only looks like such an address must not fill the table.
  if (modules_.at(pc - 1) == nullptr) return kNone;
  return resumes_[pc] = read_address(pc);
}

std::vector<Routines::Resume> Routines::read_address(std::uint64_t pc) {
  std::vector<Resume> resumes;
  const auto add_once = [&](std::uint32_t index, bool is_guess) {
    const auto is_alike = [&](const Resume& other) {
      return routines_[other.routine].layout == routines_[index].layout;
    };
    if (std::ranges::none_of(resumes, is_alike)) resumes.push_back({index, is_guess});
  };
  const auto for_each_routine = [&](auto visit) {
    for (std::uint32_t index = 0; index < c_setjmp(); ++index) {
      if (routines_[index].layout.known()) visit(index, routines_[index]);
    }
  };
  for_each_routine([&](std::uint32_t index, const Routine& routine) {
    if (routine.layout.resumes_at == pc) add_once(index, false);
  });
  const auto callee = calls_.callee_before(pc);
  if (!callee || !resumes.empty()) return resumes;

  const Calls::Reach& reach = calls_.reach_of(*callee);
  for_each_routine([&](std::uint32_t index, const Routine& routine) {
    const auto entry = reach.entries.lower_bound(routine.code.low);
    if (routine.layout.resumes_at == 0 && entry != reach.entries.end() &&
        routine.code.contains(*entry)) {
      add_once(index, false);
    }
  });
  if (!reach.is_open || !resumes.empty()) return resumes;
  for_each_routine([&](std::uint32_t index, const Routine& routine) {
    if (routine.layout.resumes_at == 0 && routine.kind == SwitchKind::kSwap && !routine.is_unused &&
        routine.layout != kArmSwapcontext) {
      add_once(index, true);
    }
  });
  return resumes;
}

bool Routines::runs_past_switch(const Stack& stack) {
  for (std::size_t index = 1; index < stack.frames.size(); ++index) {
    const std::uint64_t callee = calls_.callee_before(stack.frames[index] + 1).value_or(0);
    const auto is_called = [&](const Routine& routine) {
      return (routine.kind == SwitchKind::kSwap || routine.kind == SwitchKind::kLongjmp) &&
             routine.code.low == callee;
    };
    // A function of the program's with such a name may do much before it jumps.
    if (c_longjmps_.contains(callee) && is_c_library(modules_.at(callee))) return true;
    if (std::ranges::any_of(routines_, is_called) &&
        calls_.function_of(stack.frames[index - 1]) != calls_.function_of(callee)) {
      return true;
    }
  }
  return false;
}

bool Routines::jumps_away(std::uint64_t function) {
  const auto [known, is_new] = jumps_away_.try_emplace(function);
  if (!is_new) return known->second;
  const auto leaves = [&](std::uint64_t entry) {
    return c_longjmps_.contains(entry) || std::ranges::any_of(routines_, [&](const Routine& one) {
             return (one.kind == SwitchKind::kLongjmp || one.kind == SwitchKind::kLaunch) &&
                    calls_.function_of(one.code.low) == entry;
           });
  };
  // In a stripped static program, the C library's longjmp is known only by what it calls.
  const auto leads_away = [&](std::uint64_t callee) {
    return leaves(callee) || std::ranges::any_of(calls_.callees_of(callee), leaves);
  };
  const bool has_names = !c_longjmps_.empty();
  return known->second =
             leaves(function) || std::ranges::any_of(calls_.callees_of(function), [&](auto callee) {
               return callee != 0 && (has_names ? leaves(callee) : leads_away(callee));
             });
}

bool Routines::calls_setjmp(std::uint64_t function) {
  const auto is_setjmp = [&](std::uint64_t entry) {
    return c_setjmps_.contains(entry) || std::ranges::any_of(routines_, [&](const Routine& one) {
             return one.kind == SwitchKind::kSetjmp && one.code.contains(entry);
           });
  };
  return std::ranges::any_of(calls_.callees_of(function), [&](std::uint64_t callee) {
    return std::ranges::any_of(calls_.reach_of(callee).entries, is_setjmp);
  });
}

}  // namespace fiberscope::inspect
