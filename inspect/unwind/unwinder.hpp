// The unwinder of stackwalk/, for a program on either processor.
//
// That one is compiled for a single processor, so the command has two copies of it, and the second
// is compiled with the name `fiberscope` defined as another. This header is their common face, and
// therefore has a namespace of its own and uses none of their types.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace fiberscope_unwind {

// Copies up to `size` bytes, and returns how many were readable.
using ReadMemory = std::function<std::size_t(std::uint64_t address, void* out, std::size_t size)>;

// The bytes must outlive the unwinder.
struct CodeFile {
  std::span<const std::uint8_t> bytes;
  std::uint64_t start = 0;  // The address of its ELF header in the program.
  std::span<const std::uint8_t> extra_tables;
  std::uint64_t extra_tables_address = 0;  // In the program.
};

struct Registers {
  std::uint64_t pc = 0;
  std::uint64_t sp = 0;
  std::uint64_t fp = 0;                    // Zero if it is not known.
  bool interrupted = false;                // If not, the pc is a return address.
  std::array<std::uint64_t, 31> others{};  // By DWARF number.
};

// What is known of a stack's extent. With no `high`, the walk judges where the root is.
struct Bounds {
  std::uint64_t high = UINT64_MAX;
  std::uint64_t entry_sp = UINT64_MAX;
  bool estimated = true;
};

// As RootFound of stackwalk/walk.hpp.
enum class Root : std::uint8_t { kNo, kLikely, kPlanted, kDeclared, kEntry };

struct Walked {
  std::span<const std::uint64_t> frames;  // Leaf first. They last until the next walk.
  std::uint8_t end = 0;                   // A WalkEnd.
  Root root = Root::kNo;
  std::uint64_t root_sp = 0;
  std::uint64_t returns_to = 0;
  bool met_unknown_code = false;
};

class Unwinder {
 public:
  virtual ~Unwinder() = default;
  virtual Walked walk(const Registers& start, const ReadMemory& stack, const Bounds& bounds) = 0;
  // Whether the instruction before `pc` is a call.
  [[nodiscard]] virtual bool follows_call(std::uint64_t pc) const = 0;
};

// `memory` is asked for generated code.
std::unique_ptr<Unwinder> for_this_processor(const std::vector<CodeFile>& files, ReadMemory memory);
std::unique_ptr<Unwinder> for_other_processor(const std::vector<CodeFile>& files,
                                              ReadMemory memory);

}  // namespace fiberscope_unwind
