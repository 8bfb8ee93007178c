// The code of all of a recorded program's modules, and what a call of one of its functions may do.
#pragma once

#include <map>
#include <set>

#include "../code/module_code.hpp"
#include "recording/profile.hpp"

namespace fiberscope::inspect {

// Where a call or a jump goes, seen through the loader's stubs.
struct Callee {
  enum Kind : std::uint8_t {
    kFunction,  // At `function`.
    kIndirect,  // Through a pointer.
    kSwitch,    // To a routine that changes stacks.
    kLibrary,   // To a function of the C or C++ runtime that returns.
    kAborts,
    kExits,
    kThrows,
  };
  Kind kind = kIndirect;
  Location function;
  std::string_view import;  // The name of a function of the C or C++ runtime.

  bool operator==(const Callee& other) const {
    return kind == other.kind && function == other.function;
  }
};

class ProgramCode {
 public:
  // Both must outlive it. A module that is not in `files` is read from its own path.
  ProgramCode(const Profile& profile, const std::map<std::uint32_t, std::string>& files)
      : profile_(profile), files_(files) {}

  // Null if its file cannot be read, or is not the one that ran.
  const ModuleCode* module(std::uint32_t id);
  // The start of the function that holds `place`, whose module must be readable.
  Location function_of(Location place);
  // For a call, or a jump that leaves its function.
  Callee callee_of(std::uint32_t module_id, const Instruction& instruction);
  bool is_in_switch_routine(Location place);
  // The C and C++ runtimes, and the profiler.
  [[nodiscard]] bool is_of_runtime_library(std::uint32_t module_id) const;

  // Whether a chain of direct calls leads from the function to a switch. True when in doubt.
  bool may_switch(Location function);
  // The callee, with kAborts, kExits or kThrows in place of a function that cannot return.
  Callee outcome_of(Callee callee);

 private:
  struct Module {
    std::unique_ptr<ElfFile> file;
    ExtraTables tables;
    std::unique_ptr<ModuleCode> code;
  };

  Callee import_called(std::string_view name);
  Callee callee_at(Location place);
  Callee::Kind ending_of(Location function);

  const Profile& profile_;
  const std::map<std::uint32_t, std::string>& files_;
  std::map<std::uint32_t, Module> modules_;
  std::map<std::string_view, Callee> imports_;
  std::map<Location, Callee> callees_;
  std::map<Location, Callee::Kind> endings_;
  std::map<Location, bool> may_switch_;
  std::size_t depth_ = 0;  // Of calls of ending_of().
};

}  // namespace fiberscope::inspect
