#include "stackwalk/module.hpp"

#include <algorithm>

namespace fiberscope {
namespace {

using Headers = std::span<const ElfW(Phdr)>;
using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t kMaxFingerprint = MemoryReader::kLongestComparison;

// Empty unless all of it can be read.
Bytes copy_of(AddressRange range, const MemoryReader& memory) {
  Bytes bytes(range.high - range.low);
  if (memory.read_some(range.low, bytes.data(), bytes.size()) != bytes.size()) bytes.clear();
  return bytes;
}

AddressRange range_of(const ElfW(Phdr) & header, std::uintptr_t bias) {
  return {bias + header.p_vaddr, bias + header.p_vaddr + header.p_filesz};
}

void find_code(Module& module, Headers headers) {
  AddressRange& code = module.code;
  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    const AddressRange range = range_of(header, module.bias);
    if (code.high == 0) module.code_offset = header.p_offset;
    code = {code.high == 0 ? range.low : code.low, range.high};
  }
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

// Sets the build id if it is among `notes`, and returns its address.
std::uintptr_t read_build_id(ByteReader notes, Module& module) {
  // A note's owner and contents are each padded to four bytes.
  const auto padded = [](std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; };
  while (!notes.empty()) {
    const auto note = notes.fixed<ElfW(Nhdr)>();
    const ByteReader owner = notes.take(padded(note.n_namesz));
    const ByteReader contents = notes.take(padded(note.n_descsz)).take(note.n_descsz);
    if (notes.ok() && note.n_type == NT_GNU_BUILD_ID && owner.size() == sizeof ELF_NOTE_GNU &&
        std::memcmp(owner.rest().data(), ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      module.build_id.assign(contents.rest().begin(), contents.rest().end());
      return contents.address();
    }
  }
  return 0;
}

void take_fingerprint(Module& module, Headers headers, const MemoryReader& memory) {
  // Real notes take a few hundred bytes. The limit is for headers that were freed as we read them.
  constexpr std::uint64_t kMaxNotes = std::uint64_t{64} << 10;
  // Without a build id, the start of the file, with its headers, is the best that is cheap to
  // compare.
  const std::uintptr_t start = first_of_type(PT_LOAD, module.bias, headers).low;
  AddressRange distinctive{start, start + kMaxFingerprint};
  for (const auto& header : headers) {
    if (header.p_type != PT_NOTE || header.p_filesz > kMaxNotes) continue;
    const AddressRange range = range_of(header, module.bias);
    const Bytes notes = copy_of(range, memory);
    if (const std::uintptr_t address = read_build_id({notes, range.low}, module)) {
      distinctive = {address, address + std::min(module.build_id.size(), kMaxFingerprint)};
    }
  }
  module.fingerprint_address = distinctive.low;
  module.fingerprint = copy_of(distinctive, memory);
}

// The size of .eh_frame is not in any program header, so the copy runs to the end of its segment.
void copy_tables(Module& module, Headers headers, const MemoryReader& memory) {
  // Four bytes of version and encodings, then two numbers of at most ten bytes each.
  constexpr std::uintptr_t kLongestHeader = 24;
  // Bounds what one module can cost. The tables of a library as large as LLVM take under 10 MiB.
  constexpr std::uintptr_t kMaxCopy = std::uintptr_t{256} << 20;
  const std::uintptr_t header = first_of_type(PT_GNU_EH_FRAME, module.bias, headers).low;
  const Bytes start = copy_of({header, header + kLongestHeader}, memory);
  const auto eh_frame = eh_frame_address({start, header});
  const AddressRange segment = segment_around(header, module.bias, headers);
  if (!eh_frame || !segment.contains(*eh_frame)) return;
  const AddressRange wanted{std::min(header, *eh_frame), segment.high};
  if (wanted.high - wanted.low > kMaxCopy) return;
  const auto copy = std::make_shared<const Bytes>(copy_of(wanted, memory));
  module.tables = {{*copy, wanted.low}, header};
  module.storage = copy;
}

// For an object whose bytes are at hand. `bytes_of` finds those of a program header.
template <typename BytesOf>
std::shared_ptr<Module> describe_borrowed(std::uintptr_t bias, Headers headers, BytesOf bytes_of) {
  auto module = std::make_shared<Module>();
  module->bias = bias;
  find_code(*module, headers);
  module->tables.header = first_of_type(PT_GNU_EH_FRAME, bias, headers).low;
  for (const auto& header : headers) {
    const AddressRange range = range_of(header, bias);
    const ByteReader bytes(bytes_of(header), range.low);
    if (header.p_type == PT_NOTE) read_build_id(bytes, *module);
    if (header.p_type != PT_LOAD) continue;
    if (range.contains(module->tables.header)) module->tables.image = bytes;
    // Code may be mapped execute-only, or in several segments with holes between them.
    const bool is_all_code = range.low == module->code.low && range.high == module->code.high;
    if (is_all_code && (header.p_flags & PF_R) != 0) module->code_bytes = bytes.rest();
  }
  return module;
}

// Empty unless the file is a program or a library for this processor, and has them all.
std::vector<ElfW(Phdr)> program_headers_in(const ByteReader& file) {
  const auto elf = ByteReader(file).fixed<ElfW(Ehdr)>();
  if (std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 || elf.e_ident[EI_CLASS] != ELFCLASS64 ||
      elf.e_machine != processor::kElfMachine || (elf.e_type != ET_EXEC && elf.e_type != ET_DYN) ||
      elf.e_phentsize != sizeof(ElfW(Phdr))) {
    return {};
  }
  ByteReader table = file.from(elf.e_phoff);
  std::vector<ElfW(Phdr)> headers(elf.e_phnum);
  for (auto& header : headers) header = table.fixed<ElfW(Phdr)>();
  if (!table.ok()) headers.clear();
  return headers;
}

}  // namespace

bool Module::still_loaded(const MemoryReader& memory) const noexcept {
  return memory.equals(fingerprint_address, fingerprint.data(), fingerprint.size());
}

std::optional<CfiRow> Module::row_at(std::uintptr_t address) const noexcept {
  const UnwindTables* added = added_tables != nullptr ? added_tables->find(address) : nullptr;
  return find_row(added != nullptr ? *added : tables, address);
}

std::shared_ptr<Module> describe_file(std::span<const std::uint8_t> file, std::uintptr_t start) {
  const ByteReader by_offset(file, 0);
  const std::vector<ElfW(Phdr)> headers = program_headers_in(by_offset);
  const auto first = std::ranges::find(headers, std::uint32_t{PT_LOAD}, &ElfW(Phdr)::p_type);
  if (first == headers.end()) return nullptr;
  const std::uintptr_t bias = start + first->p_offset - first->p_vaddr;
  return describe_borrowed(bias, headers, [&](const ElfW(Phdr) & header) {
    return by_offset.from(header.p_offset).take(header.p_filesz).rest();
  });
}

std::shared_ptr<Module> describe_permanent(std::uintptr_t bias, Headers headers) {
  return describe_borrowed(bias, headers, [bias](const ElfW(Phdr) & header) {
    return std::span(reinterpret_cast<const std::uint8_t*>(bias + header.p_vaddr), header.p_filesz);
  });
}

std::shared_ptr<Module> describe_unloadable(std::uintptr_t bias, Headers headers,
                                            const MemoryReader& memory) {
  auto module = std::make_shared<Module>();
  module->bias = bias;
  find_code(*module, headers);
  module->unloadable = true;
  module->dynamic_section = first_of_type(PT_DYNAMIC, bias, headers).low;
  take_fingerprint(*module, headers, memory);
  copy_tables(*module, headers, memory);
  return module->still_loaded(memory) ? module : nullptr;
}

}  // namespace fiberscope
