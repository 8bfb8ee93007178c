// Owns a Capstone handle and the room for one instruction.
#pragma once

#include <capstone/capstone.h>

#include <stdexcept>

#include "instruction.hpp"

namespace fiberscope::inspect {

class Disassembler {
 public:
  Disassembler(cs_arch architecture, cs_mode mode) {
    if (const cs_err error = cs_open(architecture, mode, &handle_); error != CS_ERR_OK) {
      throw std::runtime_error(cs_strerror(error));
    }
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    last_ = cs_malloc(handle_);
  }
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler() {
    cs_free(last_, 1);
    cs_close(&handle_);
  }

  // Null if Capstone does not know it. Good until the next call.
  [[nodiscard]] const cs_insn* first_of(const CodeBytes& code) const {
    const std::uint8_t* bytes = code.bytes.data();
    std::size_t size = code.bytes.size();
    std::uint64_t address = code.address;
    return cs_disasm_iter(handle_, &bytes, &size, &address, last_) ? last_ : nullptr;
  }

  [[nodiscard]] csh handle() const { return handle_; }

 private:
  csh handle_ = 0;
  cs_insn* last_ = nullptr;
};

}  // namespace fiberscope::inspect
