// Walks the target's stacks, in a copy where there is one.
#pragma once

#include "modules.hpp"

namespace fiberscope::inspect {

using fiberscope_unwind::Bounds;
using fiberscope_unwind::Root;

struct Stack {
  std::vector<std::uint64_t> frames;  // Leaf first. Each is an address inside its instruction.
  StackEnd end = StackEnd::kRoot;
  Root root = Root::kNo;
  std::uint64_t returns_to = 0;  // What the outermost frame has in place of a return address.

  bool operator==(const Stack&) const = default;
};

// A part of the target's memory, as it was at one moment.
struct MemoryCopy {
  std::uint64_t address = 0;
  std::span<const std::byte> bytes;
  bool is_all = false;  // What it lacks may have changed since, and is not to be read.
};

class StackWalker {
 public:
  explicit StackWalker(const Modules& modules);
  StackWalker(const StackWalker&) = delete;
  StackWalker& operator=(const StackWalker&) = delete;

  // It must last until the next call.
  void use(const MemoryCopy& copy) { copy_ = copy; }
  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
  std::size_t read(std::uint64_t address, void* out, std::size_t size) const;

  // Returns where the outermost frame begins, which tells one stack from another. Zero if the walk
  // found no root.
  std::uint64_t walk(const Registers& start, Stack& stack, const Bounds& bounds = {});
  // Whether a walk since the last call has met code that no known module has.
  bool take_unknown_code() { return std::exchange(met_unknown_code_, false); }

 private:
  [[nodiscard]] std::optional<Registers> caller_of_bad_address(const Registers& start) const;

  const Modules& modules_;
  MemoryCopy copy_;
  ReadMemory reader_;
  bool met_unknown_code_ = false;
};

// The thread whose own stack begins at `root_sp`, as opposed to a fiber's.
std::optional<std::size_t> owner_of_stack(const Target& target,
                                          std::span<const ThreadState> threads, Root root,
                                          std::uint64_t root_sp);

}  // namespace fiberscope::inspect
