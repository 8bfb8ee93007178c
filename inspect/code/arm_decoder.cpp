// Reduces AArch64 instructions to steps.
#include <algorithm>
#include <cstring>
#include <string_view>

#include "disassembler.hpp"

namespace fiberscope::inspect {
namespace {

enum : Register { kX29 = 29, kX30 = 30, kArmSp = 31 };

struct ArmRegister {
  Register number = kUnknown;
  bool is_whole = false;
};

ArmRegister arm_register(unsigned name) {
  if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) {
    return {static_cast<Register>(name - ARM64_REG_X0), true};
  }
  if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) {
    return {static_cast<Register>(name - ARM64_REG_W0)};
  }
  switch (name) {
    case ARM64_REG_X29: return {kX29, true};
    case ARM64_REG_X30: return {kX30, true};
    case ARM64_REG_SP: return {kArmSp, true};
    case ARM64_REG_WSP: return {kArmSp};
    case ARM64_REG_XZR: return {kZero, true};
    case ARM64_REG_WZR: return {kZero};
    default: return {};
  }
}

std::uint32_t word_at(const std::uint8_t* bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

class ArmTranslation {
 public:
  explicit ArmTranslation(const cs_insn& raw)
      : raw_(raw),
        detail_(raw.detail->arm64),
        operands_(detail_.operands, detail_.op_count),
        result_{.address = raw.address, .size = 4} {}

  Instruction run() && {
    if (translate_flow()) return std::move(result_);
    const auto memory = std::ranges::find(operands_, ARM64_OP_MEM, &cs_arm64_op::type);
    const bool is_load = std::string_view(raw_.mnemonic).starts_with("ld");
    const bool is_store = std::string_view(raw_.mnemonic).starts_with("st");
    for (const cs_arm64_op& operand : operands_.subspan(is_store || operands_.empty() ? 0 : 1)) {
      if (is_load || operand.type != ARM64_OP_REG) continue;
      const bool is_kept = operand.reg >= ARM64_REG_D8 && operand.reg <= ARM64_REG_D15;
      result_.reads_vectors |= !is_kept && arm_register(operand.reg).number == kUnknown;
    }
    if (memory != operands_.end()) {
      access(static_cast<std::size_t>(memory - operands_.begin()), is_store);
    } else if (!compute()) {
      // A load with no address in it is of a literal.
      result_.is_movable = !is_load && raw_.id != ARM64_INS_PRFM;
      if (!is_comparison()) set(0, Step::kMove, kUnknown);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] ArmRegister register_at(std::size_t index) const {
    const bool is_one = index < operands_.size() && operands_[index].type == ARM64_OP_REG;
    return is_one ? arm_register(operands_[index].reg) : ArmRegister{};
  }
  [[nodiscard]] Register value_at(std::size_t index) const {
    const ArmRegister held = register_at(index);
    const bool is_plain =
        held.is_whole && operands_[index].shift.value == 0 &&
        (operands_[index].ext == ARM64_EXT_INVALID || operands_[index].ext == ARM64_EXT_UXTX);
    return is_plain ? held.number : kUnknown;
  }
  [[nodiscard]] bool is_comparison() const {
    return raw_.id == ARM64_INS_CMP || raw_.id == ARM64_INS_CMN || raw_.id == ARM64_INS_TST ||
           raw_.id == ARM64_INS_CCMP || raw_.id == ARM64_INS_CCMN;
  }

  void set(std::size_t index, Step::Kind kind, Register from, std::int64_t offset = 0) {
    const ArmRegister to = register_at(index);
    if (to.number >= kScratch) return;
    result_.steps.push_back(to.is_whole ? Step{kind, to.number, from, kUnknown, offset}
                                        : Step{.to = to.number});
  }

  bool transfer(Flow flow) {
    result_.flow = flow;
    if (!operands_.empty() && operands_.back().type == ARM64_OP_IMM) {
      result_.target = static_cast<std::uint64_t>(operands_.back().imm);
    } else {
      result_.via = operands_.empty() ? Register{kX30} : value_at(0);
    }
    return true;
  }

  bool translate_flow() {
    switch (raw_.id) {
      case ARM64_INS_B:
        return transfer(detail_.cc == ARM64_CC_INVALID || detail_.cc == ARM64_CC_AL
                            ? Flow::kJump
                            : Flow::kBranch);
      case ARM64_INS_BR: return transfer(Flow::kJump);
      case ARM64_INS_BL:
      case ARM64_INS_BLR: return transfer(Flow::kCall);
      case ARM64_INS_RET: return transfer(Flow::kReturn);
      case ARM64_INS_CBZ:
      case ARM64_INS_CBNZ:
      case ARM64_INS_TBZ:
      case ARM64_INS_TBNZ: return transfer(Flow::kBranch);
      case ARM64_INS_BRK:
      case ARM64_INS_HLT: result_.flow = Flow::kTrap; return true;
      case ARM64_INS_NOP: return result_.is_padding = true;
      case ARM64_INS_SVC:
        result_.is_movable = false;
        result_.steps.push_back({.to = 0});
        return true;
      default: return false;
    }
  }

  // The operands before `at` are what is loaded or stored. One after it is added to the base later.
  void access(std::size_t at, bool is_store) {
    const arm64_op_mem& memory = operands_[at].mem;
    const Register base = arm_register(memory.base).number;
    const bool is_plain = raw_.id == ARM64_INS_LDR || raw_.id == ARM64_INS_LDUR ||
                          raw_.id == ARM64_INS_LDP || raw_.id == ARM64_INS_LDAR ||
                          raw_.id == ARM64_INS_STR || raw_.id == ARM64_INS_STUR ||
                          raw_.id == ARM64_INS_STP || raw_.id == ARM64_INS_STLR;
    result_.steps.push_back(
        {.from = memory.index == ARM64_REG_INVALID ? base : kUnknown, .offset = memory.disp});
    for (std::size_t index = 0; index < at; ++index) {
      const auto offset = static_cast<std::int64_t>(8 * index);
      if (is_store) {
        const Register value = is_plain ? value_at(index) : kUnknown;
        result_.steps.push_back({Step::kStore, kScratch, value, kUnknown, offset});
      }
      // An exclusive store has an output too, and an access to it must stay beside its load.
      if (!is_plain) set(index, Step::kMove, kUnknown);
      if (is_plain && !is_store) set(index, Step::kLoad, kScratch, offset);
    }
    result_.is_movable = is_plain;
    if (!detail_.writeback) return;
    const bool after = at + 1 < operands_.size();
    const bool is_constant = !after || operands_[at + 1].type == ARM64_OP_IMM;
    result_.steps.push_back({.to = base,
                             .from = is_constant ? base : kUnknown,
                             .offset = after && is_constant ? operands_[at + 1].imm : memory.disp});
  }

  bool compute() {
    if (operands_.size() < 2) return false;
    const cs_arm64_op& last = operands_.back();
    const bool is_constant = last.type == ARM64_OP_IMM;
    const std::int64_t constant = is_constant ? last.imm << last.shift.value : 0;
    switch (raw_.id) {
      case ARM64_INS_MOV:
      case ARM64_INS_MOVZ:
        set(0, Step::kMove, is_constant ? kZero : value_at(1), constant);
        return true;
      case ARM64_INS_ADR:
      case ARM64_INS_ADRP:
        result_.is_movable = false;
        set(0, Step::kMove, kModuleBase, constant);
        return true;
      case ARM64_INS_ADD:
        if (!is_constant && register_at(0).is_whole && register_at(0).number < kScratch) {
          result_.steps.push_back({Step::kAdd, register_at(0).number, value_at(1), value_at(2)});
          return true;
        }
        [[fallthrough]];
      case ARM64_INS_SUB:
        if (!is_constant) return false;
        set(0, Step::kMove, value_at(1), raw_.id == ARM64_INS_ADD ? constant : -constant);
        return true;
      case ARM64_INS_AND:
        if (!is_constant || constant != -16) return false;
        set(0, Step::kAlign, value_at(1));
        return true;
      case ARM64_INS_MRS:
        // Its system register is tpidr_el0.
        if ((word_at(raw_.bytes) & ~0x1fU) != 0xd53bd040) return false;
        set(0, Step::kMove, kThreadPointer);
        return true;
      default: return false;
    }
  }

  const cs_insn& raw_;
  const cs_arm64& detail_;
  std::span<const cs_arm64_op> operands_;
  Instruction result_;
};

class ArmDecoder final : public Decoder {
 public:
  [[nodiscard]] const CallingConvention& convention() const override { return convention_; }

  [[nodiscard]] Instruction decode(const CodeBytes& code) const override {
    Instruction plain{.address = code.address, .size = 4, .flow = Flow::kUndecoded};
    if (code.bytes.size() < 4) return plain;
    // Capstone 4 is older than pointer authentication and branch targets.
    const std::uint32_t word = word_at(code.bytes.data());
    const bool is_bti = (word & 0xffffff3f) == 0xd503241f;
    const bool signs_link = (word & 0xffffffbf) == 0xd503233f;
    const bool checks_link = (word & 0xffffffbf) == 0xd50323bf;
    if (is_bti || signs_link || checks_link) {
      plain.flow = Flow::kNext;
      plain.is_landing_pad = !checks_link;
    } else if ((word & 0xfffffbff) == 0xd65f0bff) {  // retaa and retab
      plain.flow = Flow::kReturn;
      plain.via = kX30;
    } else if (word >> 16 == 0) {  // udf
      plain.flow = Flow::kTrap;
      plain.is_padding = word == 0;
    } else if (const cs_insn* raw = disassembler_.first_of(code)) {
      return ArmTranslation(*raw).run();
    }
    return plain;
  }

  // Only arithmetic can write the stack pointer, and `mov` is an addition of zero.
  [[nodiscard]] std::vector<std::uint64_t> stack_pointer_writes(
      const CodeBytes& code) const override {
    std::vector<std::uint64_t> found;
    for (std::size_t index = 0; index + 4 <= code.bytes.size(); index += 4) {
      const std::uint32_t word = word_at(&code.bytes[index]);
      if ((word & 0x1f) != kArmSp) continue;
      const std::uint32_t source = (word >> 5) & 0x1f;
      const bool with_constant =
          (word & 0xbf800000) == 0x91000000 || (word & 0xff800000) == 0x92000000;
      const bool adds_register = (word & 0xffe00000) == 0x8b200000;
      if (adds_register || (with_constant && source != kArmSp && source != kX29)) {
        found.push_back(code.address + index);
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<std::uint64_t> targets_between(const CodeBytes& code, std::uint64_t low,
                                                           std::uint64_t high) const override {
    std::vector<std::uint64_t> found;
    for (std::size_t index = 0; index + 4 <= code.bytes.size(); index += 4) {
      const std::uint32_t word = word_at(&code.bytes[index]);
      const std::int64_t distance = static_cast<std::int32_t>(word << 6) >> 4;
      const std::uint64_t target = code.address + index + static_cast<std::uint64_t>(distance);
      if (target - low < high - low && (word & 0x7c000000) == 0x14000000) found.push_back(target);
    }
    return found;
  }

 private:
  Disassembler disassembler_{CS_ARCH_ARM64, CS_MODE_ARM};
  CallingConvention convention_{.sp = kArmSp,
                                .fp = kX29,
                                .link = kX30,
                                .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
                                .callee_saved = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, kX29},
                                .exception_data = {0, 1, 2},
                                .jump_size = 4};
};

}  // namespace

std::unique_ptr<Decoder> make_arm_decoder() { return std::make_unique<ArmDecoder>(); }

}  // namespace fiberscope::inspect
