#include "stackwalk/module.hpp"

#include <algorithm>

#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {
namespace {

using Headers = std::span<const ElfW(Phdr)>;
using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t kMaxFingerprint = kLongestComparison;

Bytes copy_of(AddressRange range) {
  Bytes bytes(range.high - range.low);
  if (!safe_read(range.low, bytes.data(), bytes.size())) bytes.clear();
  return bytes;
}

AddressRange range_of(const ElfW(Phdr) & header, std::uintptr_t bias) {
  return {bias + header.p_vaddr, bias + header.p_vaddr + header.p_filesz};
}

AddressRange code_range(std::uintptr_t bias, Headers headers) {
  AddressRange code;
  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    const AddressRange range = range_of(header, bias);
    code = {code.high == 0 ? range.low : code.low, range.high};
  }
  return code;
}

AddressRange first_of_type(std::uint32_t type, std::uintptr_t bias, Headers headers) {
  const auto found = std::ranges::find(headers, type, &ElfW(Phdr)::p_type);
  return found == headers.end() ? AddressRange{} : range_of(*found, bias);
}

AddressRange segment_around(std::uintptr_t address, std::uintptr_t bias, Headers headers) {
  for (const auto& header : headers) {
    const AddressRange range = range_of(header, bias);
    if (header.p_type == PT_LOAD && range.contains(address)) return range;
  }
  return {};
}

ByteReader in_place(AddressRange range) {
  return {{reinterpret_cast<const std::uint8_t*>(range.low), range.high - range.low}, range.low};
}

// Sets the build id if it is among `notes`, and returns its address.
std::uintptr_t read_build_id(ByteReader notes, Module& module) {
  const auto padded = [](std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; };
  while (!notes.empty()) {
    const auto note = notes.fixed<ElfW(Nhdr)>();
    const ByteReader owner = notes.take(padded(note.n_namesz));
    const ByteReader contents = notes.take(padded(note.n_descsz)).take(note.n_descsz);
    if (notes.ok() && note.n_type == NT_GNU_BUILD_ID && owner.size() == 4 &&
        std::memcmp(owner.rest().data(), "GNU", 4) == 0) {
      module.build_id.assign(contents.rest().begin(), contents.rest().end());
      return contents.address();
    }
  }
  return 0;
}

void take_fingerprint(Module& module, Headers headers) {
  // Without a build id, the start of the file, with its headers, is the best that is cheap to
  // compare.
  const std::uintptr_t start = first_of_type(PT_LOAD, module.bias, headers).low;
  AddressRange distinctive{start, start + kMaxFingerprint};
  for (const auto& header : headers) {
    if (header.p_type != PT_NOTE || header.p_filesz > 0x10000) continue;
    const AddressRange range = range_of(header, module.bias);
    const Bytes notes = copy_of(range);
    if (const std::uintptr_t address = read_build_id({notes, range.low}, module)) {
      distinctive = {address, address + std::min(module.build_id.size(), kMaxFingerprint)};
    }
  }
  module.fingerprint_address = distinctive.low;
  module.fingerprint = copy_of(distinctive);
}

void copy_tables(Module& module, Headers headers) {
  constexpr std::uintptr_t kLongestHeader = 24;
  constexpr std::uintptr_t kMaxCopy = std::uintptr_t{256} << 20;
  const std::uintptr_t header = first_of_type(PT_GNU_EH_FRAME, module.bias, headers).low;
  const Bytes start = copy_of({header, header + kLongestHeader});
  const auto eh_frame = eh_frame_address({start, header});
  const AddressRange segment = segment_around(header, module.bias, headers);
  if (!eh_frame || !segment.contains(*eh_frame)) return;
  const AddressRange wanted{std::min(header, *eh_frame), segment.high};
  if (wanted.high - wanted.low > kMaxCopy) return;
  module.table_copy = copy_of(wanted);
  module.tables = {{module.table_copy, wanted.low}, header};
}

}  // namespace

bool Module::still_loaded() const noexcept {
  return safe_equal(fingerprint_address, fingerprint.data(), fingerprint.size());
}

std::shared_ptr<Module> describe_permanent(std::uintptr_t bias, Headers headers) {
  auto module = std::make_shared<Module>();
  module->bias = bias;
  module->code = code_range(bias, headers);
  for (const auto& header : headers) {
    if (header.p_type == PT_NOTE) read_build_id(in_place(range_of(header, bias)), *module);
    const AddressRange range = range_of(header, bias);
    if (header.p_type == PT_LOAD && range.low == module->code.low &&
        range.high == module->code.high) {
      module->code_stays_readable = (header.p_flags & PF_R) != 0;
    }
  }
  const std::uintptr_t header = first_of_type(PT_GNU_EH_FRAME, bias, headers).low;
  module->tables = {in_place(segment_around(header, bias, headers)), header};
  return module;
}

std::shared_ptr<Module> describe_unloadable(std::uintptr_t bias, Headers headers) {
  auto module = std::make_shared<Module>();
  module->bias = bias;
  module->code = code_range(bias, headers);
  module->unloadable = true;
  module->dynamic_section = first_of_type(PT_DYNAMIC, bias, headers).low;
  take_fingerprint(*module, headers);
  copy_tables(*module, headers);
  return module->still_loaded() ? module : nullptr;
}

}  // namespace fiberscope
