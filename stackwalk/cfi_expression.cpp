#include "stackwalk/cfi_expression.hpp"

namespace fiberscope {
namespace {

// DW_OP_*, from DWARF 5, section 7.7.1.
enum Opcode : std::uint8_t {
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s = 0x09,
  kConst2u = 0x0a,
  kConst2s = 0x0b,
  kConst4u = 0x0c,
  kConst4s = 0x0d,
  kConst8u = 0x0e,
  kConst8s = 0x0f,
  kConstu = 0x10,
  kConsts = 0x11,
  kDup = 0x12,
  kDrop = 0x13,
  kOver = 0x14,
  kPick = 0x15,
  kSwap = 0x16,
  kAnd = 0x1a,
  kMinus = 0x1c,
  kMul = 0x1e,
  kNeg = 0x1f,
  kNot = 0x20,
  kOr = 0x21,
  kPlus = 0x22,
  kPlusUconst = 0x23,
  kShl = 0x24,
  kShr = 0x25,
  kXor = 0x27,
  kBra = 0x28,
  kEq = 0x29,
  kGe = 0x2a,
  kGt = 0x2b,
  kLe = 0x2c,
  kLt = 0x2d,
  kNe = 0x2e,
  kSkip = 0x2f,
  kLit0 = 0x30,
  kLit31 = 0x4f,
  kBreg0 = 0x70,
  kBreg31 = 0x8f,
  kBregx = 0x92,
  kNop = 0x96,
};

std::optional<std::uint64_t> binary(std::uint8_t opcode, std::uint64_t a,
                                    std::uint64_t b) noexcept {
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  switch (opcode) {
    case kAnd: return a & b;
    case kMinus: return a - b;
    case kMul: return a * b;
    case kOr: return a | b;
    case kPlus: return a + b;
    case kShl: return b < 64 ? a << b : 0;
    case kShr: return b < 64 ? a >> b : 0;
    case kXor: return a ^ b;
    case kEq: return a == b;
    case kNe: return a != b;
    case kGe: return signed_a >= signed_b;
    case kGt: return signed_a > signed_b;
    case kLe: return signed_a <= signed_b;
    case kLt: return signed_a < signed_b;
    default: return std::nullopt;
  }
}

std::optional<std::uintptr_t> value_of(std::uint64_t number, const Registers& registers) noexcept {
  return number < registers.values.size() ? registers.values[number]
                                          : processor::pseudo_register(number);
}

class Machine {
 public:
  Machine(std::span<const std::uint8_t> expression, const Registers& registers,
          StackMemory& memory) noexcept
      : whole_(expression, 0), code_(whole_), registers_(registers), memory_(memory) {}

  std::optional<std::uintptr_t> run(std::optional<std::uintptr_t> initial) noexcept {
    constexpr int kMaxSteps = 256;  // Branches can loop. Real expressions take a dozen steps or so.
    if (initial) push(*initial);
    for (int steps = 0; steps < kMaxSteps && !code_.empty(); ++steps) step(code_.byte());
    const std::uint64_t result = pop();
    return code_.ok() && code_.empty() ? std::optional(result) : std::nullopt;
  }

 private:
  void step(std::uint8_t opcode) noexcept {
    if (opcode >= kLit0 && opcode <= kLit31) return push(opcode - kLit0);
    if (opcode >= kBreg0 && opcode <= kBreg31) return push_register(opcode - kBreg0);
    switch (opcode) {
      case kNop: return;
      case kBregx: return push_register(code_.uleb());
      case kConst1u: return push(code_.byte());
      case kConst1s: return push(code_.widened<std::int8_t>());
      case kConst2u: return push(code_.fixed<std::uint16_t>());
      case kConst2s: return push(code_.widened<std::int16_t>());
      case kConst4u: return push(code_.fixed<std::uint32_t>());
      case kConst4s: return push(code_.widened<std::int32_t>());
      case kConst8u:
      case kConst8s: return push(code_.fixed<std::uint64_t>());
      case kConstu: return push(code_.uleb());
      case kConsts: return push(code_.sleb());
      case kDup: return pick(0);
      case kOver: return pick(1);
      case kPick: return pick(code_.byte());
      case kDrop: pop(); return;
      case kNeg: return push(-pop());
      case kNot: return push(~pop());
      case kPlusUconst: return push(pop() + code_.uleb());
      case kSkip: return branch(true);
      case kBra: return branch(pop() != 0);
      case kDeref: {
        std::uintptr_t value = 0;
        return memory_.read(pop(), value) ? push(value) : code_.fail();
      }
      default: return step_on_two(opcode);
    }
  }

  void step_on_two(std::uint8_t opcode) noexcept {
    const std::uint64_t top = pop();
    const std::uint64_t below = pop();
    if (opcode == kSwap) {
      push(top);
      return push(below);
    }
    const auto result = binary(opcode, below, top);
    return result ? push(*result) : code_.fail();
  }

  void branch(bool taken) noexcept {
    const std::uint64_t distance = code_.widened<std::int16_t>();
    if (taken && code_.ok()) code_ = whole_.from(code_.address() + distance);
  }
  void push_register(std::uint64_t number) noexcept {
    const auto value = value_of(number, registers_);
    return value ? push(*value + code_.sleb()) : code_.fail();
  }
  void pick(std::size_t index) noexcept {
    return index < size_ ? push(stack_[size_ - 1 - index]) : code_.fail();
  }
  void push(std::uint64_t value) noexcept {
    if (size_ == stack_.size()) return code_.fail();
    stack_[size_++] = value;
  }
  std::uint64_t pop() noexcept {
    if (size_ > 0) return stack_[--size_];
    code_.fail();
    return 0;
  }

  ByteReader whole_;
  ByteReader code_;
  const Registers& registers_;
  StackMemory& memory_;
  std::array<std::uint64_t, 16> stack_{};  // Real expressions need three or four.
  std::size_t size_ = 0;
};

std::optional<std::uintptr_t> load(std::optional<std::uintptr_t> address,
                                   StackMemory& memory) noexcept {
  std::uintptr_t value = 0;
  return address && memory.read(*address, value) ? std::optional(value) : std::nullopt;
}

std::optional<std::uintptr_t> recover(const RegisterRule& rule, unsigned number, std::uintptr_t cfa,
                                      const Registers& registers, StackMemory& memory) noexcept {
  using Kind = RegisterRule::Kind;
  switch (rule.kind) {
    case Kind::kSame:
      // A frame that has made a call no longer has its own return address in the link register.
      if (number == processor::kPc || (number == processor::kReturn && !registers.interrupted)) {
        return std::nullopt;
      }
      return number == processor::kSp ? cfa : registers.values[number];
    case Kind::kUndefined: return 0;
    case Kind::kAtOffset: return load(cfa + rule.value, memory);
    case Kind::kIsOffset: return cfa + rule.value;
    case Kind::kInRegister: return value_of(rule.value, registers);
    case Kind::kAtExpression:
      return load(evaluate(rule.expression, cfa, registers, memory), memory);
    case Kind::kIsExpression: return evaluate(rule.expression, cfa, registers, memory);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uintptr_t> evaluate(std::span<const std::uint8_t> expression,
                                       std::optional<std::uintptr_t> initial,
                                       const Registers& registers, StackMemory& memory) noexcept {
  return Machine(expression, registers, memory).run(initial);
}

std::optional<Registers> apply_row(const CfiRow& row, const Registers& registers,
                                   StackMemory& memory) noexcept {
  std::optional<std::uintptr_t> cfa;
  if (!row.cfa_expression.empty()) {
    cfa = evaluate(row.cfa_expression, std::nullopt, registers, memory);
  } else if (const auto base = value_of(row.cfa_register, registers)) {
    cfa = *base + row.cfa_offset;
  }
  if (!cfa) return std::nullopt;
  Registers caller;
  caller.interrupted = row.signal_frame;
  for (unsigned number = 0; number < processor::kRegisterCount; ++number) {
    auto value = recover(row.registers[number], number, *cfa, registers, memory);
    if (!value && number == row.return_register) return std::nullopt;
    // After a realigned frame's epilogue has popped a register, its rule points at nothing.
    caller.values[number] = value.value_or(registers.interrupted ? registers.values[number] : 0);
  }
  caller.values[processor::kPc] = caller.values[row.return_register];
  return caller;
}

}  // namespace fiberscope
