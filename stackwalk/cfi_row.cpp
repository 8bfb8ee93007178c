#include "stackwalk/cfi_row.hpp"

namespace fiberscope {
namespace {

using Kind = RegisterRule::Kind;

// DW_CFA_*, from DWARF 5, section 7.24, with the extensions of GNU and Arm.
enum Opcode : std::uint8_t {
  kNop = 0x00,
  kSetLoc = 0x01,
  kAdvanceLoc1 = 0x02,
  kAdvanceLoc2 = 0x03,
  kAdvanceLoc4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefCfa = 0x0c,
  kDefCfaRegister = 0x0d,
  kDefCfaOffset = 0x0e,
  kDefCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSf = 0x11,
  kDefCfaSf = 0x12,
  kDefCfaOffsetSf = 0x13,
  kValOffset = 0x14,
  kValOffsetSf = 0x15,
  kValExpression = 0x16,
  kNegateRaStateWithPc = 0x2c,
  kNegateRaState = 0x2d,
  kGnuArgsSize = 0x2e,
  kGnuNegativeOffsetExtended = 0x2f,
  // These three carry an operand in their low six bits.
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};
constexpr unsigned kOperandMask = 0x3f;

class Interpreter {
 public:
  Interpreter(const Fde& fde, std::uintptr_t target) noexcept
      : fde_(fde), target_(target), location_(fde.start) {}

  std::optional<CfiRow> run() noexcept {
    if (!execute(fde_.initial_instructions)) return std::nullopt;
    initial_ = row_;
    if (!execute(fde_.instructions)) return std::nullopt;
    row_.return_register = fde_.return_register;
    row_.signal_frame = fde_.signal_frame;
    return row_;
  }

 private:
  bool execute(ByteReader code) noexcept {
    while (!code.empty() && location_ <= target_) {
      const std::uint8_t opcode = code.byte();
      const std::uint8_t operand = opcode & kOperandMask;
      switch (opcode & ~kOperandMask) {
        case kAdvanceLoc: advance(operand); break;
        case kOffset: set(operand, {Kind::kAtOffset, scaled(code.uleb()), {}}); break;
        case kRestore: restore(operand); break;
        default: execute_extended(opcode, code);
      }
    }
    return code.ok();
  }

  void execute_extended(std::uint8_t opcode, ByteReader& code) noexcept {
    switch (opcode) {
      // These two say whether AArch64 has signed the return address. The walk strips every one.
      case kNegateRaState:
      case kNegateRaStateWithPc:
      case kNop: break;
      case kGnuArgsSize: code.uleb(); break;
      case kSetLoc: location_ = read_pointer(code, fde_.pointer_encoding); break;
      case kAdvanceLoc1: advance(code.byte()); break;
      case kAdvanceLoc2: advance(code.fixed<std::uint16_t>()); break;
      case kAdvanceLoc4: advance(code.fixed<std::uint32_t>()); break;
      case kRememberState:
        if (depth_ == remembered_.size()) return code.fail();
        remembered_[depth_++] = row_;
        break;
      case kRestoreState:
        if (depth_ == 0) return code.fail();
        row_ = remembered_[--depth_];
        break;
      case kDefCfa:
      case kDefCfaSf:
        set_cfa_register(code.uleb());
        row_.cfa_offset = opcode == kDefCfa ? code.uleb() : scaled(code.sleb());
        break;
      case kDefCfaRegister: set_cfa_register(code.uleb()); break;
      case kDefCfaOffset: row_.cfa_offset = code.uleb(); break;
      case kDefCfaOffsetSf: row_.cfa_offset = scaled(code.sleb()); break;
      case kDefCfaExpression: row_.cfa_expression = block(code); break;
      case kRestoreExtended: restore(code.uleb()); break;
      default: {
        const std::uint64_t number = code.uleb();
        set(number, read_rule(opcode, code));
      }
    }
  }

  RegisterRule read_rule(std::uint8_t opcode, ByteReader& code) const noexcept {
    switch (opcode) {
      case kOffsetExtended: return {Kind::kAtOffset, scaled(code.uleb()), {}};
      case kOffsetExtendedSf: return {Kind::kAtOffset, scaled(code.sleb()), {}};
      case kGnuNegativeOffsetExtended: return {Kind::kAtOffset, -scaled(code.uleb()), {}};
      case kValOffset: return {Kind::kIsOffset, scaled(code.uleb()), {}};
      case kValOffsetSf: return {Kind::kIsOffset, scaled(code.sleb()), {}};
      case kUndefined: return {Kind::kUndefined, 0, {}};
      case kSameValue: return {};
      case kRegister: return {Kind::kInRegister, code.uleb(), {}};
      case kExpression: return {Kind::kAtExpression, 0, block(code)};
      case kValExpression: return {Kind::kIsExpression, 0, block(code)};
      default: code.fail(); return {};
    }
  }

  static std::span<const std::uint8_t> block(ByteReader& code) noexcept {
    return code.take(code.uleb()).rest();
  }
  [[nodiscard]] std::uint64_t scaled(std::uint64_t factor) const noexcept {
    return factor * fde_.data_alignment;
  }
  void advance(std::uint64_t delta) noexcept { location_ += delta * fde_.code_alignment; }
  void set_cfa_register(std::uint64_t number) noexcept {
    row_.cfa_register = number;
    row_.cfa_expression = {};
  }
  // Rules for vector registers are parsed and forgotten.
  void set(std::uint64_t number, const RegisterRule& rule) noexcept {
    if (number < row_.registers.size()) row_.registers[number] = rule;
  }
  void restore(std::uint64_t number) noexcept {
    if (number < row_.registers.size()) row_.registers[number] = initial_.registers[number];
  }

  const Fde& fde_;
  std::uintptr_t target_;
  std::uintptr_t location_;
  CfiRow row_;
  CfiRow initial_;
  std::array<CfiRow, 4> remembered_;  // Compilers nest one deep, hand-written assembly two.
  std::size_t depth_ = 0;
};

}  // namespace

std::optional<CfiRow> find_row(const UnwindTables& tables, std::uintptr_t address) noexcept {
  const auto fde = find_fde(tables, address);
  if (!fde || fde->return_register >= processor::kRegisterCount) return std::nullopt;
  return Interpreter(*fde, address).run();
}

}  // namespace fiberscope
