// A libFuzzer target for the reader of core files. The input damages a small, well-formed core:
// each three bytes of it are a place and a new value. Its last two bytes may cut the file off.
#include <link.h>
#include <sys/mman.h>

#include <cstring>

#include "inspect/target/core_file.hpp"
#include "inspect/target/image.hpp"
#include "recording/events.hpp"

using namespace fiberscope;
using namespace fiberscope::inspect;

namespace {

constexpr std::uint64_t kProgram = 0x10000;

template <typename... Parts>
std::string bytes_of(const Parts&... parts) {
  return (std::string(reinterpret_cast<const char*>(&parts), sizeof parts) + ...);
}

std::string note(Elf64_Word type, std::string contents) {
  contents.resize((contents.size() + 3) / 4 * 4);
  const Elf64_Nhdr header{5, static_cast<Elf64_Word>(contents.size()), type};
  return bytes_of(header, "CORE\0\0\0") + contents;
}

Elf64_Ehdr file_header(Elf64_Half type) {
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
          .e_type = type,
          .e_machine = EM_X86_64,
          .e_version = EV_CURRENT,
          .e_phoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_phentsize = sizeof(Elf64_Phdr),
          .e_phnum = 2};
}

constexpr std::uint64_t kHeaders = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);

// A program's headers, and the loader's list with one library that is its own successor.
std::string memory() {
  using Five = std::array<std::uint64_t, 5>;
  constexpr std::uint64_t kLoader = kProgram + kHeaders + sizeof(Elf64_Dyn);
  constexpr std::uint64_t kLibrary = kLoader + sizeof(Five);
  return bytes_of(file_header(ET_DYN), Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, 0, 0, 280, 280},
                  Elf64_Phdr{PT_DYNAMIC, PF_R, kHeaders, kHeaders, 0, 16, 16},
                  Elf64_Dyn{DT_DEBUG, {kLoader}}, Five{1, kLibrary},
                  Five{kProgram, kLibrary + sizeof(Five), 0, kLibrary}, "/lib.so");
}

std::string good_core() {
  using Four = std::array<std::uint64_t, 4>;
  const std::string notes =
      note(NT_PRSTATUS, std::string(336, '\1')) + note(NT_PRPSINFO, std::string(136, 'a')) +
      note(NT_SIGINFO, std::string(24, '\0')) +
      note(NT_AUXV, bytes_of(Four{AT_PHDR, kProgram + 64, AT_SYSINFO_EHDR, kProgram})) +
      note(NT_FILE, bytes_of(Four{1, 4096, kProgram, kProgram + 4096}, 0UL, "/program"));
  const std::string image = memory();
  return bytes_of(file_header(ET_CORE), Elf64_Phdr{PT_NOTE, 0, kHeaders, 0, 0, notes.size()},
                  Elf64_Phdr{PT_LOAD, PF_R | PF_W, kHeaders + notes.size(), kProgram, 0,
                             image.size(), 4096}) +
         notes + image;
}

// Returns how many words its scan showed.
std::size_t read_all_of(const std::string& bytes) {
  const Descriptor file(memfd_create("core", MFD_CLOEXEC));
  if (write(file.number(), bytes.data(), bytes.size()) != std::ssize(bytes)) std::abort();
  CoreFile core(file.path(), "", "");
  std::size_t count = 0;
  core.scan([&](std::uint64_t, Words words) {
    count += words.size();
    return true;
  });
  // The time that a scan takes must be bounded by the size of the file.
  if (count * 8 > bytes.size()) std::abort();
  if (core.crashed_thread() && core.threads(core.reader()).empty()) std::abort();
  for (const MappedFile& mapped : core.mapped_files()) {
    if (const auto headers = read_image_headers(core.reader(), mapped.start)) {
      copy_image(core, *headers, mapped.start);
    }
  }
  return count + core.threads(core.reader()).size();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string kGood = good_core();
  static const std::size_t kGoodWords = read_all_of(kGood);
  if (kGoodWords == 0) std::abort();
  std::string core = kGood;
  const auto place = [&](std::size_t at) { return (data[at] * 256U + data[at + 1]) % core.size(); };
  for (std::size_t at = 0; at + 3 <= size; at += 3)
    core[place(at)] = static_cast<char>(data[at + 2]);
  if (size % 3 == 2) core.resize(place(size - 2));
  try {
    read_all_of(core);
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}
