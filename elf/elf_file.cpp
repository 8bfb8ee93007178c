#include "elf/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "recording/format/chunk.hpp"

namespace fiberscope {

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  // The path comes from a recording, and opening a device or a pipe can block or act.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return nullptr;
  auto file = adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) file->path_ = path;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::adopt(int descriptor) {
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->descriptor_ = descriptor;
  file->elf_ = elf_begin(file->descriptor_, ELF_C_READ_MMAP, nullptr);
  return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_bytes(std::vector<char> bytes) {
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->image_ = std::move(bytes);
  file->elf_ = elf_memory(file->image_.data(), file->image_.size());
  return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return nullptr;
  const auto* bytes = reinterpret_cast<const char*>(header);
  return from_bytes({bytes, bytes + header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});
}

ElfFile::~ElfFile() {
  elf_end(elf_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string(static_cast<const char*>(bytes), static_cast<std::size_t>(size))
                  : "";
}

std::int64_t ElfFile::modified_ns() const {
  struct stat file {};
  fstat(descriptor_, &file);
  return file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec;
}

bool ElfFile::has_debug_info() const {
  bool found = false;
  for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view name) {
    found |= name.ends_with("debug_info") && header.sh_type != SHT_NOBITS;
  });
  return found;
}

std::string ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name != nullptr ? name : "";
}

std::span<const std::uint8_t> ElfFile::section_bytes(std::string_view name) const {
  std::span<const std::uint8_t> bytes;
  for_each_section([&](Elf_Scn* section, const GElf_Shdr&, std::string_view its_name) {
    const Elf_Data* data = its_name == name ? elf_getdata(section, nullptr) : nullptr;
    if (data == nullptr || data->d_buf == nullptr) return;
    bytes = {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
  });
  return bytes;
}

bool ElfFile::links_to(const ElfFile& other) const {
  GElf_Word checksum = 0;
  std::size_t size = 0;
  const char* bytes = elf_rawfile(other.elf_, &size);
  return dwelf_elf_gnu_debuglink(elf_, &checksum) != nullptr && bytes != nullptr &&
         crc32({bytes, size}) == checksum;
}

std::string build_id_text(std::string_view bytes) {
  const std::vector<std::uint8_t> numbers(bytes.begin(), bytes.end());
  return fmt::format("{:02x}", fmt::join(numbers, ""));
}

DebugSearch find_debug_file(const std::string& path, const std::string& build_id,
                            const ElfFile* binary, std::vector<std::string> directories) {
  const std::string home = std::filesystem::path(path).parent_path();
  const std::string name = std::filesystem::path(path).filename();
  const std::string hex = build_id_text(build_id);
  std::vector<std::string> names = {name + ".debug", name};
  if (binary != nullptr && !binary->debug_link().empty())
    names.insert(names.begin(), binary->debug_link());

  directories.emplace_back("/usr/lib/debug");
  std::vector<std::string> candidates;
  std::vector<std::string> folders = {home, home + "/.debug"};
  for (const std::string& directory : directories) {
    if (!hex.empty()) {
      candidates.push_back(
          fmt::format("{}/.build-id/{}/{}.debug", directory, hex.substr(0, 2), hex.substr(2)));
    }
    folders.insert(folders.end(), {directory, directory + home});
  }
  for (const std::string& folder : folders) {
    for (const std::string& file : names) candidates.push_back(fmt::format("{}/{}", folder, file));
  }

  DebugSearch search;
  for (const std::string& candidate : candidates) {
    auto file = candidate == path ? nullptr : ElfFile::open(candidate);
    if (!file) continue;
    const bool belongs =
        hex.empty() ? binary != nullptr && binary->links_to(*file) : file->build_id() == build_id;
    if (belongs && file->has_debug_info()) return {std::move(file)};
    if (belongs) {
      search.file = std::move(file);
    } else if (search.refused.empty() && file->has_debug_info()) {
      search.refused = candidate;
    }
  }
  return search;
}

}  // namespace fiberscope
