// The modules of the process at one moment, with the rules learnt from them. A change of modules
// makes a new map, so a rule never outlives its code. All const members are async-signal-safe.
#pragma once

#include <memory>
#include <vector>

#include "stackwalk/module.hpp"
#include "stackwalk/rule_cache.hpp"

namespace fiberscope {

using ModuleList = std::vector<std::shared_ptr<const Module>>;

class CodeMap {
 public:
  explicit CodeMap(ModuleList modules);

  [[nodiscard]] const ModuleList& modules() const noexcept { return modules_; }
  [[nodiscard]] const Module* module_at(std::uintptr_t address) const noexcept;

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
};

}  // namespace fiberscope
