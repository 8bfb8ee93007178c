// All that is done to a module before its constructors run. module_loads.hpp has the rules.
#include "deep_binding.hpp"
#include "module_loads.hpp"
#include "stackwalk/self/shared_code_map.hpp"
#include "switches/module_switches.hpp"

namespace fiberscope {

void on_module_loaded(const dl_phdr_info& module) noexcept {
  shared_code_map::note_load();
  rebind_if_deep(module);
  follow_switches_of(module);
}

}  // namespace fiberscope
