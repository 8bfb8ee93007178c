// A file's bytes by the addresses at which they are loaded. That needs only the program headers,
// which a file has even if its section headers were removed, or it was copied from memory.
#pragma once

#include <algorithm>

#include "elf/elf_file.hpp"
#include "stackwalk/byte_reader.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class FileSegments final : public MemoryReader {
 public:
  // The file must outlive this. `bias` is added to its addresses.
  FileSegments(const ElfFile& file, std::uint64_t bias) {
    std::size_t size = 0;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(elf_rawfile(file.elf(), &size));
    bytes_ = {{bytes, bytes != nullptr ? size : 0}, 0};
    for (GElf_Phdr next;
         gelf_getphdr(file.elf(), static_cast<int>(segments_.size()), &next) != nullptr;) {
      next.p_vaddr += bias;
      segments_.push_back(next);
    }
  }

  // Of the first segment of that type. Zero if there is none.
  [[nodiscard]] std::uint64_t address_of(GElf_Word type) const {
    const auto found = std::ranges::find(segments_, type, &GElf_Phdr::p_type);
    return found != segments_.end() ? found->p_vaddr : 0;
  }

  // Empty if none is loaded there.
  [[nodiscard]] ByteReader segment_around(std::uint64_t address) const noexcept {
    for (const GElf_Phdr& segment : segments_) {
      if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
      return {bytes_.from(segment.p_offset).take(segment.p_filesz).rest(), segment.p_vaddr};
    }
    return {};
  }

  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    const auto bytes = segment_around(address).from(address).rest();
    size = std::min(size, bytes.size());
    std::copy_n(bytes.data(), size, static_cast<std::uint8_t*>(out));
    return size;
  }

 private:
  ByteReader bytes_;
  std::vector<GElf_Phdr> segments_;
};

}  // namespace fiberscope
