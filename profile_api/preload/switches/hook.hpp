// The code that a redirected switch routine passes through.
//
// The routine jumps to its stub. The stub calls the processor's hook, which saves the general
// registers and calls fiberscope_on_switch(). Then the stub runs the instructions that the jump
// overwrote, and jumps back.
//
// A routine that never touches the vector registers hands them to the next task, as an argument or
// a result. So hook.cpp is compiled to use none, and saves those that can hold an argument before
// it calls anything else. A routine that reads them itself is not redirected.
#pragma once

#include <span>

#include "recording/switch_plan.hpp"

namespace fiberscope {

// The start of a stub's page. Its code follows.
struct StubHeader {
  SwitchSite site;
  std::uintptr_t bias = 0;
  std::uintptr_t original = 0;  // Calling this runs a copying routine as if it were not redirected.

  // Never changed once the page is executable. The code reads these three.
  const StubHeader* self = this;
  std::uintptr_t hook = 0;
  std::uintptr_t site_pc = 0;  // One past the site's first byte, so it unwinds as a return address.
};

struct StubCode {
  std::size_t size = 0;
  std::size_t hooked_at = 0;           // From here on, the hook has run.
  std::array<std::uint8_t, 5> jump{};  // For the site.
  std::size_t jump_size = 0;
};

namespace processor {

// How far from its routine, and from what that refers to, a stub may be.
extern const std::uintptr_t kStubReach;

// Writes the code to `room`, where it will run, and completes the header.
StubCode write_stub(StubHeader& header, std::span<std::uint8_t> room) noexcept;

}  // namespace processor

extern "C" {
// `registers` are by DWARF number, as they were at the site.
[[gnu::visibility("hidden")]] void fiberscope_on_switch(const std::uintptr_t* registers,
                                                        const StubHeader& header) noexcept;

struct CopyResult {
  std::uintptr_t first;
  std::uintptr_t second;
};
// `call` is the argument registers, the frame pointer, the return address and the caller's stack.
[[gnu::visibility("hidden")]] CopyResult fiberscope_on_copying_switch(const std::uintptr_t* call,
                                                                      const StubHeader& header);

// The first eight vector registers, 16 bytes each.
using VectorArguments = std::array<std::uint64_t, 16>;
[[gnu::visibility("hidden")]] void fiberscope_save_vectors(VectorArguments& to) noexcept;
[[gnu::visibility("hidden")]] void fiberscope_load_vectors(const VectorArguments& from) noexcept;

// The C library's setjmp, _setjmp or __sigsetjmp, by that order. Null until it has been looked up.
[[gnu::visibility("hidden")]] extern std::array<void*, 3> fiberscope_next_setjmps;
[[gnu::visibility("hidden")]] void fiberscope_look_up_setjmps() noexcept;
}

}  // namespace fiberscope
