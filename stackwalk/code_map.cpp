#include "stackwalk/code_map.hpp"

#include <algorithm>

namespace fiberscope {
namespace {

std::uintptr_t start_of(const std::shared_ptr<const Module>& module) { return module->code.low; }

}  // namespace

CodeMap::CodeMap(ModuleList modules, const MemoryReader& memory)
    : modules_(std::move(modules)), memory_(memory) {
  std::ranges::sort(modules_, {}, start_of);
}

const Module* CodeMap::module_at(std::uintptr_t address) const noexcept {
  const auto after = std::ranges::upper_bound(modules_, address, {}, start_of);
  if (after == modules_.begin()) return nullptr;
  const Module* module = std::prev(after)->get();
  return module->code.contains(address) ? module : nullptr;
}

bool CodeMap::follows_call(std::uintptr_t pc) const noexcept {
  const std::uintptr_t before = pc - sizeof(std::uint64_t);
  if (before > pc) return false;
  const Module* module = module_at(before);
  const auto code = module != nullptr ? module->read_code<std::uint64_t>(before, memory_)
                                      : memory_.read<std::uint64_t>(before);
  return code && processor::ends_in_call(*code);
}

std::optional<Rule> CodeMap::learn_rule(std::uintptr_t address) const noexcept {
  const Module* module = module_at(address);
  if (module == nullptr) return std::nullopt;
  const Rule rule = Rule::reduce(module->row_at(address), module->unloadable);
  cache_.insert(address, rule);
  return rule;
}

}  // namespace fiberscope
