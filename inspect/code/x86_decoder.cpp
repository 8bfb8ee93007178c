// Reduces x86-64 instructions to steps.
#include <algorithm>
#include <array>
#include <cstring>

#include "disassembler.hpp"

namespace fiberscope::inspect {
namespace {

enum : Register { kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp };

// The general register that `name` is, or is a part of.
Register x86_register(unsigned name) {
  static const auto kNumbers = [] {
    constexpr std::array<std::array<x86_reg, 5>, 8> kFirstEight = {{
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    }};
    std::array<Register, X86_REG_ENDING> numbers;
    numbers.fill(kUnknown);
    for (Register number = 0; number < 8; ++number) {
      for (const x86_reg part : kFirstEight[number]) numbers[part] = number;
      for (const unsigned r8 : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}) {
        numbers[r8 + number] = static_cast<Register>(8 + number);
      }
    }
    numbers[X86_REG_INVALID] = kUnknown;
    return numbers;
  }();
  return name < kNumbers.size() ? kNumbers[name] : kUnknown;
}

class X86Translation {
 public:
  X86Translation(csh handle, const cs_insn& raw)
      : handle_(handle), raw_(raw), detail_(raw.detail->x86) {
    result_.address = raw.address;
    result_.size = static_cast<std::uint8_t>(raw.size);
  }

  Instruction run() && {
    for (const cs_x86_op& operand : std::span(detail_.operands, detail_.op_count)) {
      if (operand.type == X86_OP_MEM && operand.mem.base == X86_REG_RIP) note_relative(operand);
    }
    if (!translate_flow() && !translate_data()) clobber_outputs();
    return std::move(result_);
  }

 private:
  struct Place {
    Register base;
    std::int64_t offset;
  };

  [[nodiscard]] const cs_x86_op& first() const { return detail_.operands[0]; }
  [[nodiscard]] const cs_x86_op& second() const { return detail_.operands[1]; }
  static bool is_whole_register(const cs_x86_op& operand) {
    return operand.type == X86_OP_REG && operand.size == 8 && x86_register(operand.reg) != kUnknown;
  }

  void add(Step::Kind kind, Register to, Register from, std::int64_t offset = 0) {
    result_.steps.push_back({.kind = kind, .to = to, .from = from, .offset = offset});
  }

  void note_relative(const cs_x86_op& operand) {
    const std::uint8_t at = detail_.encoding.disp_offset;
    std::int32_t stored = 0;
    if (at != 0 && at + sizeof stored <= raw_.size) std::memcpy(&stored, raw_.bytes + at, 4);
    result_.is_movable = at != 0 && stored == operand.mem.disp;
    result_.relative_at = at;
  }

  [[nodiscard]] Place place_of(const x86_op_mem& memory) const {
    if (memory.index != X86_REG_INVALID || memory.segment == X86_REG_GS || detail_.addr_size != 8) {
      return {kUnknown, 0};
    }
    if (memory.segment == X86_REG_FS) {
      return {memory.base == X86_REG_INVALID ? kThreadPointer : kUnknown, memory.disp};
    }
    if (memory.base == X86_REG_RIP) {
      return {kModuleBase, static_cast<std::int64_t>(result_.end()) + memory.disp};
    }
    return {memory.base == X86_REG_INVALID ? kZero : x86_register(memory.base), memory.disp};
  }

  void read(Register to, const cs_x86_op& operand) {
    if (operand.type == X86_OP_IMM) return add(Step::kMove, to, kZero, operand.imm);
    if (operand.size != 8) return add(Step::kMove, to, kUnknown);
    if (operand.type == X86_OP_REG) return add(Step::kMove, to, x86_register(operand.reg));
    const Place place = place_of(operand.mem);
    add(Step::kLoad, to, place.base, place.offset);
  }

  void write(const cs_x86_op& operand, Register from) {
    const Register value = operand.size == 8 ? from : kUnknown;
    if (operand.type == X86_OP_MEM) {
      const Place place = place_of(operand.mem);
      add(Step::kStore, place.base, value, place.offset);
    } else if (operand.type == X86_OP_REG && x86_register(operand.reg) != kUnknown) {
      add(Step::kMove, x86_register(operand.reg), value);
    }
  }

  void pop(Register to) {
    add(Step::kLoad, to, kRsp);
    add(Step::kMove, kRsp, kRsp, 8);
  }

  bool transfer(Flow flow) {
    result_.flow = flow;
    result_.is_movable = false;
    if (first().type == X86_OP_IMM) {
      result_.target = static_cast<std::uint64_t>(first().imm);
    } else {
      read(result_.via = kScratch, first());
    }
    return true;
  }

  bool translate_flow() {
    switch (raw_.id) {
      case X86_INS_JMP: return transfer(Flow::kJump);
      case X86_INS_CALL: return transfer(Flow::kCall);
      case X86_INS_LOOP:
      case X86_INS_LOOPE:
      case X86_INS_LOOPNE:
      case X86_INS_XBEGIN: return transfer(Flow::kBranch);
      case X86_INS_RET:
        pop(result_.via = kScratch);
        result_.flow = detail_.op_count == 0 ? Flow::kReturn : Flow::kUndecoded;
        return true;
      case X86_INS_HLT:
      case X86_INS_UD2: result_.flow = Flow::kTrap; return true;
      case X86_INS_INT3: result_.flow = Flow::kTrap; return result_.is_padding = true;
      case X86_INS_NOP: return result_.is_padding = true;
      case X86_INS_ENDBR64: return result_.is_landing_pad = true;
      case X86_INS_SYSCALL:
        result_.is_movable = false;
        for (const Register lost : {kRax, kRcx}) add(Step::kMove, lost, kUnknown);
        add(Step::kMove, x86_register(X86_REG_R11), kUnknown);
        return true;
      default: break;
    }
    const auto is_in = [&](unsigned group) { return cs_insn_group(handle_, &raw_, group); };
    if (is_in(CS_GRP_JUMP) && first().type == X86_OP_IMM) return transfer(Flow::kBranch);
    if (std::ranges::none_of(
            std::array{CS_GRP_JUMP, CS_GRP_CALL, CS_GRP_RET, CS_GRP_INT, CS_GRP_IRET}, is_in)) {
      return false;
    }
    result_.flow = Flow::kUndecoded;
    return true;
  }

  bool translate_data() {
    const auto is_vector = [](const cs_x86_op& operand) {
      return operand.type == X86_OP_REG && x86_register(operand.reg) == kUnknown;
    };
    if (std::ranges::any_of(std::span(detail_.operands, detail_.op_count), is_vector)) return false;
    const Register target = first().type == X86_OP_REG ? x86_register(first().reg) : kUnknown;
    switch (raw_.id) {
      case X86_INS_MOV:
      case X86_INS_MOVABS:
        if (target != kUnknown && first().size >= 4) {
          read(target, second());
        } else {
          read(kScratch, second());
          write(first(), kScratch);
        }
        return true;
      case X86_INS_LEA: {
        const Place place = first().size == 8 ? place_of(second().mem) : Place{kUnknown, 0};
        add(Step::kMove, target, place.base, place.offset);
        return true;
      }
      case X86_INS_PUSH:
        read(kScratch, first());
        add(Step::kMove, kRsp, kRsp, -8);
        add(Step::kStore, kRsp, kScratch);
        return true;
      case X86_INS_PUSHFQ:
        add(Step::kMove, kRsp, kRsp, -8);
        add(Step::kStore, kRsp, kUnknown);
        return true;
      case X86_INS_POP:
        pop(kScratch);
        write(first(), kScratch);
        return true;
      case X86_INS_POPFQ: pop(kScratch); return true;
      case X86_INS_LEAVE:
        add(Step::kMove, kRsp, kRbp);
        pop(kRbp);
        return true;
      case X86_INS_XCHG: return exchange();
      case X86_INS_XOR:
        if (second().type != X86_OP_REG || first().type != X86_OP_REG ||
            first().reg != second().reg || first().size < 4) {
          return false;
        }
        add(Step::kMove, target, kZero);
        return true;
      default: return is_whole_register(first()) && detail_.op_count == 2 && compute(target);
    }
  }

  bool exchange() {
    const bool in_order = is_whole_register(second());
    const cs_x86_op& held = in_order ? second() : first();
    const cs_x86_op& other = in_order ? first() : second();
    if (!is_whole_register(held)) return false;
    read(kScratch, other);
    write(other, x86_register(held.reg));
    write(held, kScratch);
    return true;
  }

  bool compute(Register target) {
    const bool is_constant = second().type == X86_OP_IMM;
    if (raw_.id == X86_INS_ADD && !is_constant) {
      const bool in_register = is_whole_register(second());
      if (!in_register) read(kScratch, second());
      result_.steps.push_back(
          {Step::kAdd, target, target, in_register ? x86_register(second().reg) : kScratch});
    } else if (is_constant && (raw_.id == X86_INS_ADD || raw_.id == X86_INS_SUB)) {
      add(Step::kMove, target, target, raw_.id == X86_INS_ADD ? second().imm : -second().imm);
    } else if (is_constant && raw_.id == X86_INS_AND && second().imm == -16) {
      add(Step::kAlign, target, target);
    } else {
      return false;
    }
    return true;
  }

  void clobber_outputs() {
    cs_regs inputs;
    cs_regs outputs;
    std::uint8_t input_count = 0;
    std::uint8_t output_count = 0;
    cs_regs_access(handle_, &raw_, inputs, &input_count, outputs, &output_count);
    // Capstone marks some stores as reads, so whatever is named first counts as written.
    if (detail_.op_count != 0 && raw_.id != X86_INS_CMP && raw_.id != X86_INS_TEST) {
      write(first(), kUnknown);
    }
    for (const unsigned name : std::span(outputs, output_count)) {
      const Register lost = x86_register(name);
      if (lost != kUnknown && raw_.id != X86_INS_TEST) add(Step::kMove, lost, kUnknown);
    }
    result_.reads_vectors = std::ranges::any_of(std::span(inputs, input_count), [](unsigned name) {
      return name >= X86_REG_XMM0 && name <= X86_REG_ZMM31;
    });
  }

  csh handle_;
  const cs_insn& raw_;
  const cs_x86& detail_;
  Instruction result_;
};

// `at` is a REX.W prefix, with three more bytes after it.
bool may_write_rsp(const std::uint8_t* at) {
  constexpr unsigned kSp = 4;
  constexpr unsigned kBp = 5;
  const unsigned reg = ((at[2] >> 3) & 7U) | ((at[0] & 4U) << 1);
  const unsigned rm = (at[2] & 7U) | ((at[0] & 1U) << 3);
  const unsigned mode = at[2] >> 6;
  const bool rm_is_sp = mode == 3 && rm == kSp;
  switch (at[1]) {
    case 0x01: return rm_is_sp;                // add
    case 0x89: return rm_is_sp && reg != kBp;  // mov
    case 0x87: return rm_is_sp || reg == kSp;  // xchg
    case 0x94: return true;                    // xchg with rax
    case 0x8b: return reg == kSp;              // mov
    case 0x8d:
      return reg == kSp && (rm != kBp || mode == 0) && (rm != kSp || at[3] != 0x24);  // lea
    default: return false;
  }
}

class X86Decoder final : public Decoder {
 public:
  [[nodiscard]] const CallingConvention& convention() const override { return convention_; }

  [[nodiscard]] Instruction decode(const CodeBytes& code) const override {
    // Zeros between functions would put what follows out of step.
    const auto head = code.bytes.first(std::min<std::size_t>(code.bytes.size(), 2));
    if (std::ranges::count(head, 0) == 2) {
      const auto zeros = std::ranges::find_if(code.bytes, std::identity()) - code.bytes.begin();
      return {.address = code.address,
              .size = static_cast<std::uint8_t>(std::min<std::ptrdiff_t>(zeros, 255)),
              .flow = Flow::kTrap,
              .is_padding = true};
    }
    const cs_insn* raw = disassembler_.first_of(code);
    if (raw == nullptr) return {.address = code.address, .size = 1, .flow = Flow::kUndecoded};
    return X86Translation(disassembler_.handle(), *raw).run();
  }

  [[nodiscard]] std::vector<std::uint64_t> stack_pointer_writes(
      const CodeBytes& code) const override {
    // By the two bytes after a prefix, whether any prefix makes them such a write. Nearly every
    // lookup fails, so the loop's branch is predicted, which one on the prefix would not be.
    static const auto kWorthALook = [] {
      std::vector<std::uint8_t> table(1U << 16);
      for (unsigned pair = 0; pair < table.size(); ++pair) {
        for (std::uint8_t prefix = 0x48; prefix <= 0x4f; ++prefix) {
          const std::array<std::uint8_t, 4> bytes = {prefix, static_cast<std::uint8_t>(pair),
                                                     static_cast<std::uint8_t>(pair >> 8), 0};
          if (may_write_rsp(bytes.data())) table[pair] = 1;
        }
      }
      return table;
    }();
    std::vector<std::uint64_t> found;
    for (std::size_t index = 0; index + 4 <= code.bytes.size(); ++index) {
      const std::uint8_t* at = &code.bytes[index];
      if (kWorthALook[at[1] | (std::size_t{at[2]} << 8)] != 0 && (at[0] & 0xf8) == 0x48 &&
          may_write_rsp(at)) {
        found.push_back(code.address + index);
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<std::uint64_t> targets_between(const CodeBytes& code, std::uint64_t low,
                                                           std::uint64_t high) const override {
    std::vector<std::uint64_t> found;
    for (std::size_t index = 1; index + 4 <= code.bytes.size(); ++index) {
      std::int32_t distance = 0;
      std::memcpy(&distance, &code.bytes[index], sizeof distance);
      const std::uint64_t target = code.address + index + 4 + static_cast<std::uint64_t>(distance);
      if (target - low >= high - low) continue;
      const std::uint8_t opcode = code.bytes[index - 1];
      const bool is_branch = index > 1 && code.bytes[index - 2] == 0x0f && (opcode & 0xf0) == 0x80;
      if (opcode == 0xe8 || opcode == 0xe9 || is_branch) found.push_back(target);
    }
    return found;
  }

 private:
  Disassembler disassembler_{CS_ARCH_X86, CS_MODE_64};
  CallingConvention convention_{.sp = kRsp,
                                .fp = kRbp,
                                .arguments = {kRdi, kRsi, kRdx, kRcx, 8, 9},
                                .callee_saved = {kRbx, kRbp, 12, 13, 14, 15},
                                .exception_data = {kRax, kRdx},
                                .jump_size = 5};
};

}  // namespace

std::unique_ptr<Decoder> make_x86_decoder() { return std::make_unique<X86Decoder>(); }

}  // namespace fiberscope::inspect
