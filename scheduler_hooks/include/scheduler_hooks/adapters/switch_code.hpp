// The switch routines that the preload library has redirected. They and their stubs have no unwind
// information, so a sample in them needs help.
#pragma once

#include <cstdint>
#include <optional>

namespace fiberscope::switch_code {

struct Redirected {
  std::uintptr_t start = 0;  // Of the routine.
  std::uintptr_t end = 0;
  std::uintptr_t site = 0;  // Where it jumps to its stub.
  std::uintptr_t stub = 0;
  std::uintptr_t stub_hooked = 0;  // From here on in the stub, the hook has run.
  std::uintptr_t stub_end = 0;
  bool switches = false;  // The hook makes the arriving task current.
};

// For one thread at a time. False if there is no room for more.
bool add(const Redirected& routine) noexcept;
// For when the module at these addresses is replaced. Calls release(stub) for each.
void remove_between(std::uintptr_t low, std::uintptr_t high,
                    void (*release)(std::uintptr_t stub)) noexcept;

struct Place {
  std::uintptr_t pc = 0;  // In the routine itself, also for an address in its stub.
  bool has_switched = false;
};
// Async-signal-safe.
std::optional<Place> place_of(std::uintptr_t pc) noexcept;

}  // namespace fiberscope::switch_code
