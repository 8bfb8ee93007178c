// The modules of the program that is being unwound, at one moment, with a cache of the rules that
// walks have needed. A change of modules makes a new map, so a rule never outlives its code.
// All const members are async-signal-safe.
#pragma once

#include <memory>
#include <vector>

#include "stackwalk/module.hpp"
#include "stackwalk/rule_cache.hpp"

namespace fiberscope {

using ModuleList = std::vector<std::shared_ptr<const Module>>;

class CodeMap {
 public:
  // `memory` is that program's, and must outlive the map. Walks read instructions through it, and
  // check that unloadable modules are still there.
  CodeMap(ModuleList modules, const MemoryReader& memory);

  [[nodiscard]] const MemoryReader& memory() const noexcept { return memory_; }
  [[nodiscard]] const ModuleList& modules() const noexcept { return modules_; }
  [[nodiscard]] const Module* module_at(std::uintptr_t address) const noexcept;
  // Whether the instruction before `pc` is a call, as it is before a return address.
  [[nodiscard]] bool follows_call(std::uintptr_t pc) const noexcept;

  [[nodiscard]] const RuleCache& cache() const noexcept { return cache_; }
  // Nothing if the address is in no module.
  [[nodiscard]] std::optional<Rule> rule_at(std::uintptr_t address) const noexcept {
    if (const auto rule = cache_.find(address)) [[likely]] {
      return rule;
    }
    return learn_rule(address);
  }

 private:
  std::optional<Rule> learn_rule(std::uintptr_t address) const noexcept;

  ModuleList modules_;  // By address.
  mutable RuleCache cache_;
  const MemoryReader& memory_;
};

}  // namespace fiberscope
