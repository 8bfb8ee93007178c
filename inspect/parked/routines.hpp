// The target's switch routines, and the addresses at which the tasks that they park would go on.
#pragma once

#include "../program/calls.hpp"
#include "recording/switch_plan.hpp"
#include "recording/switches.hpp"

namespace fiberscope::inspect {

class Routines {
 public:
  struct Routine {
    SwitchRoutine record;
    SwitchKind kind = SwitchKind::kSwap;
    AddressRange code;  // In the target, as is the layout's `resumes_at`.
    ContextLayout layout;
    bool is_unused = false;  // It is the C library's, and no other module names it.
  };

  // One reading of a code address that lies in memory.
  struct Resume {
    std::uint32_t routine = 0;
    // The call before the address goes through a pointer, and so may go anywhere else too.
    bool is_guess = false;
  };

  // Both must outlive it, and it is of no use once the modules have changed.
  Routines(const Modules& modules, Calls& calls);

  [[nodiscard]] const std::vector<Routine>& all() const { return routines_; }
  // The last of them, which stands for the C library's setjmp. Its pointers are mangled.
  [[nodiscard]] std::uint32_t c_setjmp() const {
    return static_cast<std::uint32_t>(routines_.size() - 1);
  }
  // The first routine that leaves the same layout as this one.
  [[nodiscard]] std::uint16_t first_alike(std::uint16_t routine) const {
    const auto first = std::ranges::find(routines_, routines_[routine].layout, &Routine::layout);
    return static_cast<std::uint16_t>(first - routines_.begin());
  }
  // Empty for nearly every address.
  const std::vector<Resume>& resumes_at(std::uint64_t pc);
  // Whether some frame hangs from a call of a swap or a longjmp. No task parks below either, so
  // that frame is stale.
  bool runs_past_switch(const Stack& stack);
  // Whether the function calls a setjmp.
  bool calls_setjmp(std::uint64_t function);
  // Whether it goes on to another stack, by a longjmp or a launch. One that only sets an error
  // handler does not.
  bool jumps_away(std::uint64_t function);

 private:
  void add(const LoadedModule& module);
  std::vector<Resume> read_address(std::uint64_t pc);

  const Modules& modules_;
  Calls& calls_;
  std::vector<Routine> routines_;
  std::set<std::uint64_t> c_setjmps_;
  std::set<std::uint64_t> c_longjmps_;
  std::unordered_map<std::uint64_t, bool> jumps_away_;
  std::unordered_map<std::uint64_t, std::vector<Resume>> resumes_;
};

// Whether it is the C library, as a module of its own.
bool is_c_library(const LoadedModule* module);
// Whether this is where makecontext has a task's function return to.
bool is_start_of_ucontext(const Modules& modules, std::uint64_t address);

}  // namespace fiberscope::inspect
