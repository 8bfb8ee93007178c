// Unwinds one stack: registers, a list of modules and a stack's memory in, frames out.
//
// The stack may be this process's, another's or a core file's, on the same kind of processor. A
// walk does not lock or allocate, so it is async-signal-safe if its readers are, and a signal
// handler may jump out of it at any instruction. It needs about 8 KiB of stack, and 12 KiB on
// AArch64.
//
// The root of a stack is its outermost frame. A thread's is marked in its unwind information. A
// fiber's seldom is: whoever made the fiber planted a return address there, which no call pushed.
#pragma once

#include <limits>
#include <span>

#include "stackwalk/code_map.hpp"
#include "stackwalk/registers.hpp"
#include "stackwalk/stack_memory.hpp"

namespace fiberscope {

// An address inside the instruction that a frame is executing. One in an unloadable module is kept
// as that module's id and a file address, so that it cannot be taken for a later module's.
class Frame {
 public:
  Frame() = default;
  static Frame absolute(std::uintptr_t address) noexcept { return Frame(address & ~kRelative); }
  static Frame within(const Module& module, std::uintptr_t address) noexcept {
    return Frame(kRelative | std::uint64_t{module.id} << kIdShift |
                 ((address - module.bias) & kAddressMask));
  }

  // Zero for an absolute address.
  [[nodiscard]] std::uint32_t module_id() const noexcept {
    return relative() ? static_cast<std::uint32_t>((bits_ & ~kRelative) >> kIdShift) : 0;
  }
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return relative() ? bits_ & kAddressMask : bits_;
  }
  // The whole address in the module's file. address() has only its low 36 bits, which is too few
  // for a module that was linked to lie above 64 GiB.
  [[nodiscard]] std::uintptr_t address_in(const Module& module) const noexcept {
    const std::uintptr_t first = module.code.low - module.bias;
    return first + ((bits_ - first) & kAddressMask);
  }
  [[nodiscard]] std::uint64_t bits() const noexcept { return bits_; }
  bool operator==(const Frame&) const = default;

 private:
  // No user address has the top bit. With it set, 27 bits hold a module's id and 36 an address.
  static constexpr std::uint64_t kRelative = std::uint64_t{1} << 63;
  static constexpr unsigned kIdShift = 36;
  static constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kIdShift) - 1;

  explicit Frame(std::uint64_t bits) noexcept : bits_(bits) {}
  [[nodiscard]] bool relative() const noexcept { return (bits_ & kRelative) != 0; }

  std::uint64_t bits_;
};

enum class WalkEnd : std::uint8_t {
  kRoot,
  kFramePointer,  // Reached the root, but crossed code without unwind information by guessing.
  kDepthLimit,
  kNoUnwindInfo,
  kUnknownCode,      // An address in no known module.
  kOutOfBounds,      // The next frame is not further up the same stack.
  kMissingRegister,  // The next frame is addressed by a register whose value was not saved.
};

struct StackBounds {
  AddressRange range;
  // The stack pointer of a fiber's entry function. Whatever cannot be unwound above it was planted
  // by the code that made the fiber, and marks the root.
  std::uintptr_t entry_sp = std::numeric_limits<std::uintptr_t>::max();
  // The thread's alternate signal stack, where a walk may begin.
  AddressRange alternate;
  // Whether the stack's true end is unknown. `range` is then only a limit, which may cover unmapped
  // memory and so must not be read in place, and the walk judges for itself where the root is.
  bool estimated = false;
};

// What a walk within estimated bounds found at its outer end.
enum class RootFound : std::uint8_t {
  kNo,        // The walk ended before any root.
  kLikely,    // Code without unwind information, or a word that is no address of code.
  kPlanted,   // A return address that is null, or that follows no call.
  kDeclared,  // Unwind information that marks its frame as the outermost.
  kEntry,     // The walk passed StackBounds::entry_sp.
};

struct Walk {
  std::size_t depth = 0;
  WalkEnd end = WalkEnd::kRoot;
  // Whether any frame lay in `range`. If not, the frames say nothing about that stack's owner.
  bool on_stack = false;
  // Whether it met code that the map does not know, so that a fresh map might do better.
  bool met_unknown_code = false;
  // Where it stopped, if it ended with kMissingRegister.
  struct LastFrame {
    std::uintptr_t address = 0;
    std::uintptr_t sp = 0;
  } last_frame;
  // The rest are set only within estimated bounds.
  RootFound root = RootFound::kNo;
  std::uintptr_t root_sp = 0;     // Where the outermost frame begins. It tells stacks apart.
  std::uintptr_t returns_to = 0;  // What lies there in place of a return address.
};

// Writes frames leaf first.
Walk walk(const CodeMap& code, const Registers& start, const StackBounds& bounds,
          const StackMemory& memory, std::span<Frame> frames) noexcept;

// The one frame of a task that has not yet run, given the address of its entry function.
Frame entry_frame(const CodeMap& code, std::uintptr_t function) noexcept;

}  // namespace fiberscope
