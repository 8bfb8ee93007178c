#include "image.hpp"

#include <sys/mman.h>

#include <cstring>

#include "recording/sinks/sink.hpp"
#include "stackwalk/byte_reader.hpp"

namespace fiberscope::inspect {
namespace {

std::string build_id_in(const ReadMemory& read, std::uint64_t address, std::uint64_t size) {
  // Linkers put the notes in the first page, which is all that a core file has of most modules.
  std::vector<std::uint8_t> bytes(std::min<std::uint64_t>(size, 4096));
  bytes.resize(read(address, bytes.data(), bytes.size()));
  const auto padded = [](std::uint64_t length) { return (length + 3) & ~std::uint64_t{3}; };
  for (ByteReader notes(bytes, 0); !notes.empty();) {
    const auto note = notes.fixed<Elf64_Nhdr>();
    const auto owner = notes.take(padded(note.n_namesz)).rest();
    const auto contents = notes.take(padded(note.n_descsz)).take(note.n_descsz).rest();
    if (note.n_type == NT_GNU_BUILD_ID && std::ranges::equal(owner, ELF_NOTE_GNU)) {
      return {contents.begin(), contents.end()};
    }
  }
  return {};
}

bool copy_range(const Target& target, std::uint64_t address, std::uint64_t size,
                const Descriptor& file, std::uint64_t offset) {
  std::string piece(std::size_t{1} << 18, '\0');
  for (std::uint64_t done = 0; done < size;) {
    const std::size_t count =
        target.read_module(address + done, piece.data(), std::min(piece.size(), size - done));
    if (count == 0 ||
        write_at(file.number(), {piece.data(), count}, static_cast<off_t>(offset + done)) != 0) {
      return false;
    }
    done += count;
  }
  return true;
}

}  // namespace

std::optional<ImageHeaders> read_image_headers(const ReadMemory& read, std::uint64_t start) {
  // Linkers write about a dozen.
  constexpr std::size_t kMostSegments = 256;
  ImageHeaders headers;
  const Elf64_Ehdr& file = headers.file;
  if (read(start, &headers.file, sizeof file) != sizeof file ||
      std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
      (file.e_type != ET_EXEC && file.e_type != ET_DYN) || file.e_phnum > kMostSegments) {
    return std::nullopt;
  }
  auto& segments = headers.segments;
  segments.resize(file.e_phnum);
  const std::size_t bytes = std::span(segments).size_bytes();
  if (bytes == 0 || read(start + file.e_phoff, segments.data(), bytes) != bytes) return {};
  const auto first = std::ranges::find(segments, std::uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == segments.end()) return std::nullopt;
  headers.bias = start + first->p_offset - first->p_vaddr;
  for (const Elf64_Phdr& segment : segments) {
    const std::uint64_t low = headers.bias + segment.p_vaddr;
    if (segment.p_type == PT_NOTE && headers.build_id.empty()) {
      headers.build_id = build_id_in(read, low, segment.p_filesz);
    }
    if (segment.p_type != PT_LOAD) continue;
    headers.end = std::max(headers.end, low + segment.p_memsz);
    if ((segment.p_flags & PF_X) == 0) continue;
    if (headers.code.high == 0) headers.code_offset = segment.p_offset;
    headers.code = {headers.code.high == 0 ? low : headers.code.low, low + segment.p_filesz};
  }
  // No address of a program has more bits, and no code model has room for more code.
  const bool is_sane = headers.code.low < headers.code.high && headers.code.high >> 57 == 0 &&
                       (headers.code.high - headers.code.low) >> 34 == 0;
  return is_sane ? std::optional(headers) : std::nullopt;
}

std::optional<ImageHeaders> read_file_headers(const Descriptor& file, std::uint64_t start) {
  return read_image_headers(
      [&](std::uint64_t address, void* out, std::size_t size) {
        return file.read_at(address - start, out, size);
      },
      start);
}

Descriptor copy_image(const Target& target, const ImageHeaders& headers, std::uint64_t start) {
  // Bounds the memory that damaged headers can ask for.
  constexpr std::uint64_t kLargestImage = std::uint64_t{2} << 30;
  Descriptor copy(memfd_create("module", MFD_CLOEXEC));
  if (start == target.identity().aux(AT_SYSINFO_EHDR)) {
    const AddressRange mapping = target.mapping_at(start);
    const std::uint64_t size = std::min(mapping.high - mapping.low, kLargestImage);
    return size != 0 && copy_range(target, start, size, copy, 0) ? std::move(copy) : Descriptor();
  }
  for (const Elf64_Phdr& segment : headers.segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (std::max(segment.p_offset, segment.p_filesz) > kLargestImage) return {};
    const bool is_whole = copy_range(target, headers.bias + segment.p_vaddr, segment.p_filesz, copy,
                                     segment.p_offset);
    if (!is_whole && (segment.p_flags & PF_W) == 0) return {};
  }
  // The sections' headers are not mapped.
  Elf64_Ehdr file = headers.file;
  file.e_shoff = file.e_shnum = file.e_shstrndx = 0;
  write_at(copy.number(), {reinterpret_cast<const char*>(&file), sizeof file}, 0);
  return copy;
}

FileMapping FileMapping::of(AddressRange range, std::uint64_t offset, std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  const bool is_deleted = path.ends_with(kDeleted);
  if (is_deleted) path.remove_suffix(kDeleted.size());
  return {range, offset, std::string(path), is_deleted};
}

std::vector<const FileMapping*> loaded_files(const std::vector<FileMapping>& mappings,
                                             std::uint64_t program_headers) {
  std::vector<const FileMapping*> files;
  const FileMapping* first = nullptr;
  bool is_listed = false;
  const FileMapping* previous = nullptr;
  for (const FileMapping& mapping : mappings) {
    // The segments of a small file may all begin in its first page, and they lie close together.
    constexpr std::uint64_t kLargestGap = std::uint64_t{2} << 20;
    const bool is_same_file = first != nullptr && first->path == mapping.path;
    const bool goes_on =
        is_same_file &&
        (mapping.offset != 0 ||
         (previous->offset == 0 && mapping.range.low - previous->range.low <= kLargestGap));
    previous = &mapping;
    if (goes_on) {
      if (!std::exchange(is_listed, true)) files.push_back(first);
    } else if (mapping.offset == 0) {
      first = &mapping;
      is_listed = mapping.range.contains(program_headers);
      if (is_listed) files.insert(files.begin(), first);
    }
  }
  return files;
}

}  // namespace fiberscope::inspect
