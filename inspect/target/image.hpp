// An ELF file as it lies in a program's memory. Nothing in it is trusted.
#pragma once

#include <elf.h>

#include "descriptor.hpp"
#include "target.hpp"

namespace fiberscope::inspect {

struct ImageHeaders {
  Elf64_Ehdr file{};
  std::vector<Elf64_Phdr> segments;
  std::uint64_t bias = 0;  // An address in the program, minus the same in the file.
  std::uint64_t end = 0;   // Of its last segment.
  AddressRange code;
  std::uint64_t code_offset = 0;  // Of its first byte, in the file.
  std::string build_id;           // Raw bytes.
};

// Nothing unless a 64-bit program or library begins at `start`.
std::optional<ImageHeaders> read_image_headers(const ReadMemory& read, std::uint64_t start);
// The same from a file, as if it were loaded at `start`.
std::optional<ImageHeaders> read_file_headers(const Descriptor& file, std::uint64_t start);

// A file in memory with the segments of the image, and not open unless all of its code was there.
// The vDSO keeps its sections, which are mapped too.
Descriptor copy_image(const Target& target, const ImageHeaders& headers, std::uint64_t start);

// One line of /proc/PID/maps, or of a core file's list.
struct FileMapping {
  AddressRange range;
  std::uint64_t offset = 0;
  std::string path;
  bool is_deleted = false;

  // Takes the kernel's note of a deletion off the path.
  static FileMapping of(AddressRange range, std::uint64_t offset, std::string_view path);
};

// The first mapping of each file that was loaded in segments, as a loader does it, and of the file
// that holds `program_headers`. That one comes first. `mappings` are in order of address.
std::vector<const FileMapping*> loaded_files(const std::vector<FileMapping>& mappings,
                                             std::uint64_t program_headers);

// The name that the loader gives to the code that the kernel maps into every process.
inline constexpr std::string_view kVdsoName = "linux-vdso.so.1";

}  // namespace fiberscope::inspect
