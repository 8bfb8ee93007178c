#include "open_modules.hpp"

namespace fiberscope {

class OpenModules {
 public:
  std::map<std::string, std::shared_ptr<OpenModule>> by_build_id;
};

std::shared_ptr<OpenModules> make_open_modules() { return std::make_shared<OpenModules>(); }

OpenModule::OpenModule(ModuleFiles found)
    : files(std::move(found)),
      mini(files.binary ? mini_debug_info(*files.binary) : nullptr),
      functions({files.binary.get(), files.debug.get(), mini.get()}),
      entries(files.binary.get()) {
  if (files.with_lines() != nullptr) debug.emplace(*files.with_lines(), files.supplement.get());
}

std::shared_ptr<OpenModule> open_module(const ModuleInfo& module, std::uint32_t pid,
                                        const SymbolOptions& options) {
  // A program may load new builds without end.
  constexpr std::size_t kMostOpen = 256;
  const auto open = [&] {
    return std::make_shared<OpenModule>(find_module_files(module, pid, options));
  };
  if (!options.open_modules || module.build_id.empty()) return open();
  auto& kept = options.open_modules->by_build_id;
  if (const auto known = kept.find(module.build_id); known != kept.end()) return known->second;
  if (kept.size() == kMostOpen) kept.clear();
  std::shared_ptr<OpenModule> opened = open();
  if (opened->files.binary) kept[module.build_id] = opened;
  return opened;
}

}  // namespace fiberscope
