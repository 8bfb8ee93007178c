// Follows what the dynamic loader has loaded.
//
// Only the constructor calls the loader. refresh() follows the loader's list with reads that cannot
// fault, so a thread that holds the loader's lock for ever stops nothing, and a fork never inherits
// that lock from us. Not thread-safe, and not for handlers.
#pragma once

#include "stackwalk/code_map.hpp"
#include "stackwalk/self/program_headers.hpp"

namespace fiberscope {

class LoadedModules {
 public:
  LoadedModules();

  // Whether the list changed.
  bool refresh();
  [[nodiscard]] ModuleList list() const;
  // Whether nothing is open by dlopen, or on its way in or out. Async-signal-safe.
  [[nodiscard]] bool only_permanent() const noexcept;

 private:
  // Fills in what a module cannot know about itself. `name` is the loader's.
  void adopt(Module& module, const std::string& name, std::span<const ElfW(Phdr)> headers);
  // Adds the modules of one of the loader's lists, from the record at `node` on.
  void follow_list(std::uintptr_t node, ModuleList& found);

  ProgramHeaderReader header_reader_;
  ModuleList permanent_;
  ModuleList unloadable_;
  std::uint32_t next_id_ = 1;
  const link_map* last_permanent_ = nullptr;
  std::uintptr_t first_namespace_ = 0;  // The address of the loader's r_debug, or zero.
};

}  // namespace fiberscope
