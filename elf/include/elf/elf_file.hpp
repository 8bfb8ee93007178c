// An ELF file on disk, and the search for the separate file with its debug information.
// The search never leaves the machine, which libdwfl's would when DEBUGINFOD_URLS is set.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace fiberscope {

class ElfFile {
 public:
  // Null unless it is a regular file in ELF format.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  // The same for a file that is open. Takes the descriptor over.
  static std::unique_ptr<ElfFile> adopt(int descriptor);
  // The same for a file in memory.
  static std::unique_ptr<ElfFile> from_bytes(std::vector<char> bytes);
  // This process's vDSO, which has no file.
  static std::unique_ptr<ElfFile> own_vdso();

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] Elf* elf() const { return elf_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }  // Or -1, for one in memory.
  // What open() was given, or nothing.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string build_id() const;  // Raw bytes.
  [[nodiscard]] std::int64_t modified_ns() const;
  // The time stands in for a missing build id.
  [[nodiscard]] bool is_build(const std::string& id, std::int64_t modified) const {
    return build_id() == id && (!id.empty() || modified_ns() == modified);
  }
  [[nodiscard]] bool has_debug_info() const;
  // Whether the file at this one's debug link is `other`.
  [[nodiscard]] bool links_to(const ElfFile& other) const;
  [[nodiscard]] std::string debug_link() const;
  // Empty if there is no such section. A compressed one is not unpacked.
  [[nodiscard]] std::span<const std::uint8_t> section_bytes(std::string_view name) const;

  template <typename Visit>
  void for_each_section(Visit visit) const {
    std::size_t names = 0;
    if (elf_getshdrstrndx(elf_, &names) != 0) return;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      const char* name = elf_strptr(elf_, names, header.sh_name);
      visit(section, header, std::string_view(name != nullptr ? name : ""));
    }
  }

 private:
  ElfFile() = default;

  std::string path_;
  int descriptor_ = -1;
  std::vector<char> image_;
  Elf* elf_ = nullptr;
};

// In hexadecimal, as tools print it.
std::string build_id_text(std::string_view bytes);

struct DebugSearch {
  std::unique_ptr<ElfFile> file;
  std::string refused;  // The path of a debug file with the right name, from another build.
};

// For a file that belongs to the module at `path` with this build id. `binary` may be null.
DebugSearch find_debug_file(const std::string& path, const std::string& build_id,
                            const ElfFile* binary, std::vector<std::string> directories);

}  // namespace fiberscope
