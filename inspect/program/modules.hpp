// The target's program and libraries, each with the file that it was loaded from, held open.
#pragma once

#include "../code/module_code.hpp"
#include "../target/image.hpp"
#include "recording/events.hpp"

namespace fiberscope::inspect {

struct LoadedModule {
  ModuleInfo info;
  std::uint64_t start = 0;
  ImageHeaders headers;
  std::string problem;  // Why its file is not to be had. The rest is then empty.

  Descriptor descriptor;
  std::unique_ptr<ElfFile> file;
  ExtraTables tables;
  std::unique_ptr<ModuleCode> code;

  [[nodiscard]] std::span<const std::uint8_t> bytes() const;
};

class Modules {
 public:
  // Throws UserError if the program's own file is missing, or is of another build.
  explicit Modules(Target& target);

  // Returns whether any was loaded or unloaded since the last time.
  bool refresh();

  [[nodiscard]] const Target& target() const { return target_; }
  // By address. A module stays valid after it has left this list.
  [[nodiscard]] const std::vector<const LoadedModule*>& loaded() const { return loaded_; }
  // The one with code at this address, or null. It may lack its file.
  [[nodiscard]] const LoadedModule* at(std::uint64_t address) const;
  [[nodiscard]] Location locate(std::uint64_t address) const;
  // Where each one that was ever loaded can be read, by id.
  [[nodiscard]] std::map<std::uint32_t, std::string> files() const;

  // The target's memory, with the files in place of pages that it lacks.
  [[nodiscard]] ReadMemory reader() const;
  [[nodiscard]] fiberscope_unwind::Unwinder& unwinder() const { return *unwinder_; }

 private:
  const LoadedModule* find_or_load(const MappedFile& mapped);
  void open_file(const MappedFile& mapped, LoadedModule& module) const;
  void make_unwinder();

  Target& target_;
  std::vector<std::unique_ptr<LoadedModule>> all_;
  std::vector<const LoadedModule*> loaded_;
  std::unique_ptr<fiberscope_unwind::Unwinder> unwinder_;
};

}  // namespace fiberscope::inspect
