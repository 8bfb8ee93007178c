// A machine instruction, reduced to what it does to whole general registers, to memory and to the
// flow of control. Everything above the decoders is the same for each processor.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace fiberscope::inspect {

// A DWARF register number, or one of those below.
using Register = std::uint8_t;
inline constexpr Register kScratch = 32;  // Holds a value between the steps of one instruction.
inline constexpr Register kZero = 33;
inline constexpr Register kModuleBase = 34;  // The load bias, for addresses relative to the pc.
inline constexpr Register kThreadPointer = 35;
inline constexpr Register kUnknown = 36;  // Has another value each time that it is read.
inline constexpr std::size_t kRegisterCount = 37;

struct Step {
  enum Kind : std::uint8_t {
    kMove,   // to = from + offset
    kAdd,    // to = from + other
    kAlign,  // to = from, rounded down
    kLoad,   // to = the word at from + offset
    kStore,  // the word at to + offset = from
  };
  Kind kind = kMove;
  Register to = kScratch;
  Register from = kUnknown;
  Register other = kUnknown;
  std::int64_t offset = 0;

  [[nodiscard]] bool writes(Register which) const { return kind != kStore && to == which; }
};

enum class Flow : std::uint8_t { kNext, kJump, kBranch, kCall, kReturn, kTrap, kUndecoded };

struct Instruction {
  std::uint64_t address = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::kNext;
  std::uint64_t target = 0;  // Of a direct jump, branch or call. If zero, it goes to `via`,
  Register via = kUnknown;   // as that is after the steps.
  std::vector<Step> steps;   // Those of a call leave out the return address.

  bool is_padding = false;
  bool is_landing_pad = false;   // An indirect call must find it in place.
  bool is_movable = true;        // It does the same at another address, given `relative_at`.
  std::uint8_t relative_at = 0;  // Where it has a 32-bit offset from the pc; zero if nowhere.
  bool reads_vectors = false;    // Vector registers that a call does not preserve.

  [[nodiscard]] std::uint64_t end() const { return address + size; }
  [[nodiscard]] bool falls_through() const {
    return flow == Flow::kNext || flow == Flow::kBranch || flow == Flow::kCall;
  }
  [[nodiscard]] bool goes_to_register() const {
    return flow == Flow::kReturn || (flow == Flow::kJump && target == 0);
  }
};

struct CallingConvention {
  Register sp = 0;
  Register fp = 0;
  Register link = kUnknown;  // Unknown where a call pushes its return address.
  std::vector<Register> arguments;
  std::vector<Register> callee_saved;
  std::vector<Register> exception_data;  // What an unwinder hands to a landing pad.
  std::uint8_t jump_size = 0;
};

struct CodeBytes {
  std::uint64_t address = 0;
  std::span<const std::uint8_t> bytes;

  [[nodiscard]] std::uint64_t end() const { return address + bytes.size(); }
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  [[nodiscard]] virtual const CallingConvention& convention() const = 0;
  // The first instruction of `code`, which must not be empty.
  [[nodiscard]] virtual Instruction decode(const CodeBytes& code) const = 0;

  // These two only look at bytes, so they are quick, and may report what is no instruction.

  // Where the stack pointer may be set from anything but itself and the frame pointer.
  [[nodiscard]] virtual std::vector<std::uint64_t> stack_pointer_writes(
      const CodeBytes& code) const = 0;
  // The addresses in [low, high) that a call or a long jump may go to.
  [[nodiscard]] virtual std::vector<std::uint64_t> targets_between(const CodeBytes& code,
                                                                   std::uint64_t low,
                                                                   std::uint64_t high) const = 0;
};

std::unique_ptr<Decoder> make_x86_decoder();
std::unique_ptr<Decoder> make_arm_decoder();

}  // namespace fiberscope::inspect
