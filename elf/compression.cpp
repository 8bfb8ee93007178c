#include "elf/compression.hpp"

#include <lzma.h>
#include <zstd.h>

namespace fiberscope {
namespace {

constexpr GElf_Word kZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc names only from 2.37 on.

// Debug information shrinks about fivefold. What claims far more is damaged, and gets no memory.
std::size_t most_unpacked(std::size_t packed) { return 200 * packed + (std::size_t{1} << 20); }

}  // namespace

UnpackedSections::UnpackedSections(const ElfFile& file) {
  file.for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view name) {
    if (header.sh_type == SHT_NOBITS) return;
    bool is_plain = true;
    if ((header.sh_flags & SHF_COMPRESSED) != 0) {
      is_plain = elf_compress(section, 0, 0) >= 0 || unpack_zstd(section, header, file.elf());
    } else if (name.starts_with(".zdebug")) {
      is_plain = elf_compress_gnu(section, 0, 0) >= 0;
    }
    if (!is_plain && failed_.empty()) failed_ = name;
  });
}

bool UnpackedSections::unpack_zstd(Elf_Scn* section, GElf_Shdr header, Elf* elf) {
  GElf_Chdr packing;
  if (gelf_getchdr(section, &packing) == nullptr || packing.ch_type != kZstd) return false;
  Elf_Data* raw = elf_rawdata(section, nullptr);
  Elf_Data* data = elf_getdata(section, nullptr);
  const std::size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
  if (raw == nullptr || data == nullptr || raw->d_size < skipped ||
      packing.ch_size > most_unpacked(raw->d_size)) {
    return false;
  }
  std::vector<char> plain(packing.ch_size);
  const std::size_t size = ZSTD_decompress(
      plain.data(), plain.size(), static_cast<char*>(raw->d_buf) + skipped, raw->d_size - skipped);
  header.sh_flags &= ~GElf_Xword{SHF_COMPRESSED};
  header.sh_size = size;
  if (size != plain.size() || gelf_update_shdr(section, &header) == 0) return false;
  // Releases of libdw differ in which of the two they read.
  for (Elf_Data* view : {raw, data}) {
    view->d_buf = plain.data();
    view->d_size = size;
    view->d_type = ELF_T_BYTE;
  }
  contents_.push_back(std::move(plain));
  return true;
}

std::unique_ptr<ElfFile> mini_debug_info(const ElfFile& file) {
  const std::span<const std::uint8_t> packed = file.section_bytes(".gnu_debugdata");
  if (packed.empty()) return nullptr;
  // The size is stated only at the stream's end, so the room is doubled until it suffices.
  for (std::size_t room = 8 * packed.size(); room <= most_unpacked(packed.size()); room *= 2) {
    std::vector<char> plain(room);
    std::uint64_t memory_limit = std::uint64_t{256} << 20;  // xz -9 needs a quarter of this.
    std::size_t read = 0;
    std::size_t written = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &read, packed.size(),
                                  reinterpret_cast<std::uint8_t*>(plain.data()), &written, room);
    if (result == LZMA_BUF_ERROR) continue;
    plain.resize(written);
    return result == LZMA_OK ? ElfFile::from_bytes(std::move(plain)) : nullptr;
  }
  return nullptr;
}

}  // namespace fiberscope
