// Which function a return address shows to have been called. Addresses are the target's.
//
// This is what exposes a stale stack. Once a call has returned, the caller's next call puts another
// return address in the same place, and the old callee's frame hangs from a call of someone else.
#pragma once

#include <set>
#include <unordered_map>

#include "stack_walker.hpp"

namespace fiberscope::inspect {

class Calls {
 public:
  // What may be running in place of a function, after tail calls.
  struct Reach {
    std::set<std::uint64_t> entries;    // The function, and where it jumps to.
    std::set<std::uint64_t> functions;  // By function_of().
    bool is_open = false;               // It may also jump through a pointer.
  };

  // It is of no use once the modules have changed.
  explicit Calls(const Modules& modules) : modules_(modules) {}

  // The function that the call before `pc` goes to, seen through the loader's stubs. Zero if it
  // goes through a pointer, and nothing if there is no call.
  std::optional<std::uint64_t> callee_before(std::uint64_t pc);
  const Reach& reach_of(std::uint64_t function);
  // Where the function at `address` begins, or the code between two known ones. Zero if in no file.
  [[nodiscard]] std::uint64_t function_of(std::uint64_t address) const;

  // Whether the call in each frame can have led to the function of the frame below it.
  bool is_consistent(const Stack& stack);
  // Whether some code calls that function by name. The entry of a task is reached by a switch.
  bool is_called_directly(std::uint64_t function);
  // Those that the function calls directly.
  std::vector<std::uint64_t> callees_of(std::uint64_t function);

 private:
  [[nodiscard]] const LoadedModule* readable_module(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> through_slot(const LoadedModule& module,
                                                          std::uint64_t address) const;
  [[nodiscard]] std::uint64_t destination(const LoadedModule& module,
                                          const Instruction& jump) const;
  void follow(std::uint64_t entry, Reach& reach, std::vector<std::uint64_t>& pending) const;

  const Modules& modules_;
  std::unordered_map<std::uint64_t, std::optional<std::uint64_t>> callees_;
  std::unordered_map<std::uint64_t, Reach> reaches_;
  std::unordered_map<std::uint64_t, bool> called_directly_;
};

}  // namespace fiberscope::inspect
