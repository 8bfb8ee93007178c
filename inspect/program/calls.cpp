#include "calls.hpp"

#include "../code/evaluator.hpp"

namespace fiberscope::inspect {
namespace {

// Decoding a larger function, such as an interpreter's loop, would take a tenth of a second.
constexpr std::uint64_t kLargestDecoded = 64 << 10;

// The instructions of the function that is entered at `address`. Without an unwind entry its end is
// not known, so control is followed from there.
std::vector<Instruction> body_of(const ModuleCode& code, const Region& region,
                                 std::uint64_t address) {
  if (region.has_unwind_info) return code.decode(region);
  std::vector<Instruction> body;
  std::set<std::uint64_t> seen;
  for (std::vector pending{address}; !pending.empty() && body.size() < kLargestDecoded / 4;) {
    const std::uint64_t at = pending.back();
    pending.pop_back();
    if (at < region.start || at >= region.end || !seen.insert(at).second) continue;
    const Instruction& one = body.emplace_back(code.decode(at));
    if (one.target != 0 && one.flow != Flow::kCall) pending.push_back(one.target);
    if (one.falls_through()) pending.push_back(one.end());
  }
  return body;
}

}  // namespace

const LoadedModule* Calls::readable_module(std::uint64_t address) const {
  const LoadedModule* module = modules_.at(address);
  return module != nullptr && module->code != nullptr ? module : nullptr;
}

std::uint64_t Calls::function_of(std::uint64_t address) const {
  const LoadedModule* module = readable_module(address);
  if (module == nullptr) return 0;
  return module->code->region_of(address - module->info.bias).start + module->info.bias;
}

// If the code at `address` of the file only goes on through a slot of the loader's: what that slot
// holds, or zero if the loader has not filled it yet.
std::optional<std::uint64_t> Calls::through_slot(const LoadedModule& module,
                                                 std::uint64_t address) const {
  // The longest of the loader's stubs, which is AArch64's with a landing pad and authentication.
  constexpr int kStubInstructions = 6;
  const ModuleCode& code = *module.code;
  Evaluator evaluator(code.convention());
  Instruction next = code.decode(address);
  const bool is_call = next.flow == Flow::kCall;
  for (int count = 1; count < kStubInstructions && next.flow == Flow::kNext; ++count) {
    evaluator.run(next);
    next = code.decode(next.end());
  }
  if ((next.flow != Flow::kJump && !is_call) || next.target != 0) return std::nullopt;
  evaluator.run(next);
  const auto slot = evaluator.source_of(evaluator.destination());
  if (!slot || slot->symbol != kModuleBase) return std::nullopt;
  const auto offset = static_cast<std::uint64_t>(slot->offset);
  if (code.import_at(offset).empty()) return std::nullopt;
  const auto value = modules_.target().value_at<std::uint64_t>(offset + module.info.bias);
  if (!value) return std::nullopt;
  // Until the first call, it leads back to the stubs.
  const bool is_filled =
      modules_.at(*value) != &module || code.symbol_at(*value - module.info.bias) != nullptr;
  return is_filled ? *value : 0;
}

// Of a call or a jump. Zero if it is not known.
std::uint64_t Calls::destination(const LoadedModule& module, const Instruction& jump) const {
  if (jump.target == 0) return through_slot(module, jump.address).value_or(0);
  const bool begins_with_call = module.code->decode(jump.target).flow == Flow::kCall;
  const auto imported = begins_with_call ? std::nullopt : through_slot(module, jump.target);
  return imported.value_or(jump.target + module.info.bias);
}

std::optional<std::uint64_t> Calls::callee_before(std::uint64_t pc) {
  const auto [known, is_new] = callees_.try_emplace(pc);
  const LoadedModule* module = readable_module(pc - 1);
  if (!is_new || module == nullptr || !modules_.unwinder().follows_call(pc)) return known->second;
  known->second = 0;
  const bool is_x86 = modules_.target().identity().abi == &kX86Abi;
  const std::uint64_t end = pc - module->info.bias;
  // The sizes of a direct call, and on x86-64 of one through the loader's slot.
  for (const std::uint64_t size : is_x86 ? std::vector{5UL, 6UL} : std::vector{4UL}) {
    const Instruction call = module->code->decode(end - size);
    const std::uint64_t callee =
        call.flow == Flow::kCall && call.end() == end ? destination(*module, call) : 0;
    if (readable_module(callee) != nullptr) return known->second = callee;
  }
  return known->second;
}

void Calls::follow(std::uint64_t entry, Reach& reach, std::vector<std::uint64_t>& pending) const {
  const LoadedModule* module = readable_module(entry);
  if (module == nullptr) {
    reach.is_open = true;
    return;
  }
  const std::uint64_t bias = module->info.bias;
  const Region region = module->code->region_of(entry - bias);
  const bool is_new = reach.functions.insert(region.start + bias).second;
  if (region.has_unwind_info && !is_new) return;
  if (region.has_unwind_info && region.end - region.start > kLargestDecoded) {
    reach.is_open = true;
    return;
  }
  for (const Instruction& one : body_of(*module->code, region, entry - bias)) {
    const bool stays = one.target >= region.start && one.target < region.end;
    if (one.flow == Flow::kCall) {
      // A retpoline calls a label of its own, and returns from there to where a pointer leads.
      reach.is_open |= stays && one.target != entry - bias && region.has_unwind_info;
    } else if (one.flow == Flow::kJump || one.flow == Flow::kBranch) {
      const std::uint64_t to = stays ? 0 : destination(*module, one);
      if (to != 0) pending.push_back(to);
      reach.is_open |= to == 0 && one.target == 0;
    } else if (one.flow == Flow::kNext && one.end() == region.end && !one.is_padding) {
      pending.push_back(region.end + bias);
    }
  }
}

const Calls::Reach& Calls::reach_of(std::uint64_t function) {
  constexpr std::size_t kMostFunctions = 64;
  const auto [known, is_new] = reaches_.try_emplace(function);
  Reach& reach = known->second;
  for (std::vector pending(is_new ? 1 : 0, function); !pending.empty();) {
    const std::uint64_t entry = pending.back();
    pending.pop_back();
    if (reach.functions.size() == kMostFunctions) {
      reach.is_open = true;
    } else if (reach.entries.insert(entry).second) {
      follow(entry, reach, pending);
    }
  }
  return reach;
}

bool Calls::is_consistent(const Stack& stack) {
  for (std::size_t index = 1; index < stack.frames.size(); ++index) {
    const std::uint64_t callee = callee_before(stack.frames[index] + 1).value_or(0);
    const std::uint64_t below = stack.frames[index - 1];
    const LoadedModule* module = readable_module(below);
    if (callee == 0 || module == nullptr) continue;
    const Region region = module->code->region_of(below - module->info.bias);
    const std::uint64_t function = region.start + module->info.bias;
    // A step by the frame pointer, from code with no unwind entry, may pass over a frame.
    if (function == callee || !region.has_unwind_info) continue;
    const Reach& reach = reach_of(callee);
    if (!reach.is_open && !reach.functions.contains(function)) return false;
  }
  return true;
}

bool Calls::is_called_directly(std::uint64_t function) {
  const auto [known, is_new] = called_directly_.try_emplace(function);
  const LoadedModule* module = readable_module(function);
  if (!is_new || module == nullptr) return known->second;
  const ModuleCode& code = *module->code;
  const std::uint64_t address = function - module->info.bias;
  for (const CodeBytes& section : code.sections()) {
    known->second |= !code.decoder().targets_between(section, address, address + 1).empty();
  }
  const ModuleCode::Symbol* symbol = code.symbol_at(address);
  if (known->second || symbol == nullptr || !symbol->is_exported) return known->second;
  return known->second = std::ranges::any_of(modules_.loaded(), [&](const LoadedModule* other) {
           return other->code != nullptr && other->code->has_stub_for(symbol->name);
         });
}

std::vector<std::uint64_t> Calls::callees_of(std::uint64_t function) {
  const LoadedModule* module = readable_module(function);
  if (module == nullptr) return {};
  const std::uint64_t address = function - module->info.bias;
  const Region region = module->code->region_of(address);
  if (region.end - region.start > kLargestDecoded) return {};
  std::vector<std::uint64_t> callees;
  for (const Instruction& one : body_of(*module->code, region, address)) {
    if (one.flow == Flow::kCall) callees.push_back(destination(*module, one));
  }
  return callees;
}

}  // namespace fiberscope::inspect
