#include "core_file.hpp"

#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <set>

#include "recording/events.hpp"

namespace fiberscope::inspect {
namespace {

const Abi& abi_of_core(Elf* elf, const std::string& path) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) {
    throw UserError(path + " is cut off or damaged within its header, and nothing can be read");
  }
  if (header.e_type != ET_CORE) {
    throw UserError(path + " is a program or a library. Give a core file, and this with --exe");
  }
  if (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB) {
    for (const Abi* abi : {&kX86Abi, &kArmAbi}) {
      if (header.e_machine == abi->machine) return *abi;
    }
  }
  throw UserError(path + " is not the core of a 64-bit program for x86-64 or AArch64");
}

// The file is sparse where the kernel left out pages that were never touched.
AddressRange next_data(const Descriptor& file, AddressRange offsets) {
  const off_t data = lseek(file.number(), static_cast<off_t>(offsets.low), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? AddressRange{offsets.high, offsets.high} : offsets;
  const auto hole = static_cast<std::uint64_t>(lseek(file.number(), data, SEEK_HOLE));
  return {static_cast<std::uint64_t>(data), std::min(hole, offsets.high)};
}

}  // namespace

CoreFile::CoreFile(const std::string& path, std::string program, std::string sysroot)
    : file_(path), program_(std::move(program)) {
  struct stat status {};
  if (!file_ || fstat(file_.number(), &status) != 0) {
    throw UserError(path + ": " + std::generic_category().message(errno));
  }
  written_unix_ns_ = static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000;
  elf_version(EV_CURRENT);
  // It is not mapped, since it may be cut while it is read.
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file_.number(), ELF_C_READ, nullptr),
                                                elf_end);
  identity_ = {.abi = &abi_of_core(elf.get(), path), .root = std::move(sysroot)};
  read_segments(elf.get(), static_cast<std::uint64_t>(status.st_size));
  if (segments_.empty() && notes_.threads.empty()) {
    throw UserError(path + " is cut off or damaged before its first thread, and nothing can be " +
                    "read. Raise `ulimit -c`, or free some disk, for the next one");
  }
  identity_.pid = notes_.pid;
  identity_.command = {notes_.command.empty() ? program_ : notes_.command};
  set_auxv(notes_.auxv);
}

void CoreFile::read_segments(Elf* elf, std::uint64_t file_size) {
  std::uint64_t unclaimed = file_size;  // Damaged segments could all claim the same bytes.
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(elf, index, &header) != nullptr; ++index) {
    if (header.p_type != PT_NOTE && header.p_type != PT_LOAD) continue;
    const std::uint64_t size =
        std::min({header.p_filesz, file_size - std::min(header.p_offset, file_size), unclaimed});
    unclaimed -= size;
    missing_bytes_ += header.p_filesz - size;
    if (header.p_type == PT_NOTE) {
      notes_.read(elf, header.p_offset, size, *identity_.abi);
    } else if (header.p_vaddr % 8 == 0 && header.p_vaddr < header.p_vaddr + header.p_memsz) {
      mappings_.push_back({header.p_vaddr, header.p_vaddr + header.p_memsz});
      const AddressRange range{header.p_vaddr, header.p_vaddr + std::min(size, header.p_memsz)};
      if (size != 0) segments_.push_back({range, header.p_offset, (header.p_flags & PF_W) != 0});
    }
  }
  std::ranges::sort(mappings_, {}, &AddressRange::high);
  std::ranges::sort(segments_, {}, [](const Segment& segment) { return segment.range.high; });
}

std::size_t CoreFile::read(std::uint64_t address, void* out, std::size_t size) const {
  std::size_t done = 0;
  auto segment = std::ranges::upper_bound(segments_, address, {},
                                          [](const Segment& one) { return one.range.high; });
  for (; done < size && segment != segments_.end() && segment->range.contains(address + done);
       ++segment) {
    const std::uint64_t at = address + done;
    done +=
        file_.read_at(segment->offset + (at - segment->range.low), static_cast<char*>(out) + done,
                      std::min(size - done, segment->range.high - at));
  }
  return done;
}

void CoreFile::scan(const Visit& visit) const {
  std::vector<std::uint64_t> words(kScanWords);
  for (const Segment& segment : segments_) {
    if (!segment.is_writable) continue;
    const std::uint64_t size = (segment.range.high - segment.range.low) / 8 * 8;
    for (std::uint64_t done = 0; done < size;) {
      const AddressRange data = next_data(file_, {segment.offset + done, segment.offset + size});
      // gdb's segments need not begin at a whole word of the file.
      const std::uint64_t end = std::min(size, (data.high - segment.offset + 7) / 8 * 8);
      for (done = (data.low - segment.offset) / 8 * 8; done < end;) {
        const std::size_t wanted = std::min(kScanWords * 8, end - done);
        if (file_.read_at(segment.offset + done, words.data(), wanted) != wanted ||
            !visit(segment.range.low + done, Words(words).first(wanted / 8))) {
          return;
        }
        done += wanted;
      }
    }
  }
}

std::vector<std::string> CoreFile::places_of(const std::string& path) const {
  if (identity_.root.empty()) return {path};
  const std::string name = std::filesystem::path(path).filename();
  // One system has in /usr/lib what another has in /lib.
  const std::string moved = path.starts_with("/usr/") ? path.substr(4) : "/usr" + path;
  return {identity_.root + "/" + path, identity_.root + moved, identity_.root + "/" + name, path};
}

std::vector<MappedFile> CoreFile::mapped_files() {
  std::vector<MappedFile> files;
  for (const FileMapping* first : loaded_files(notes_.files, identity_.aux(AT_PHDR))) {
    files.push_back({first->path, first->range.low, first->range.contains(identity_.aux(AT_PHDR))});
  }
  if (files.empty() || !files.front().is_program) files = files_of_loader();
  for (MappedFile& file : files) {
    file.places =
        file.is_program && !program_.empty() ? std::vector{program_} : places_of(file.path);
  }
  if (const std::uint64_t vdso = identity_.aux(AT_SYSINFO_EHDR); vdso != 0) {
    files.push_back({std::string(kVdsoName), vdso});
  }
  return files;
}

std::uint64_t CoreFile::program_start(const Descriptor& program) const {
  if (const std::uint64_t headers = identity_.aux(AT_PHDR); headers != 0) {
    return headers & ~std::uint64_t{0xfff};
  }
  const auto own = read_file_headers(program, 0);
  for (const Segment& segment : segments_) {
    const auto found = own ? read_image_headers(reader(), segment.range.low) : std::nullopt;
    if (found && found->file.e_entry == own->file.e_entry) return segment.range.low;
  }
  throw UserError("the core file is cut off before its notes, and " +
                  (program_.empty() ? "so does not name its program. Give that with --exe"
                                    : "what is left of it does not have " + program_ + " in it"));
}

// QEMU writes no list of files, and gdb writes it last, where a cut takes it. The loader's own list
// is in the program's memory.
std::vector<MappedFile> CoreFile::files_of_loader() const {
  constexpr std::size_t kMostLibraries = 4096;
  constexpr std::size_t kMostDynamicEntries = 1024;
  std::string path = text_at(reader(), identity_.aux(AT_EXECFN), PATH_MAX);
  if (path.empty()) path = notes_.command.substr(0, notes_.command.find(' '));
  Descriptor program(program_);
  for (const std::string& place : places_of(path)) {
    if (!program && std::filesystem::is_regular_file(place)) program = Descriptor(place);
  }
  const std::uint64_t start = program_start(program);
  std::vector<MappedFile> files = {{path.empty() ? program_ : path, start, true}};
  auto headers = read_image_headers(reader(), start);
  if (!headers) headers = read_file_headers(program, start);
  if (!headers) return files;

  const auto dynamic =
      std::ranges::find(headers->segments, std::uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  std::optional<r_debug> loader;
  for (std::size_t index = 0; dynamic != headers->segments.end() && index < kMostDynamicEntries;
       ++index) {
    const auto entry =
        value_at<Elf64_Dyn>(headers->bias + dynamic->p_vaddr + index * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    if (entry->d_tag == DT_DEBUG) loader = value_at<r_debug>(entry->d_un.d_ptr);
  }
  const auto address_of = [](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  };
  std::uint64_t next = loader ? address_of(loader->r_map) : 0;
  for (std::set<std::uint64_t> seen; seen.size() < kMostLibraries && seen.insert(next).second;) {
    const auto library = value_at<link_map>(next);
    if (!library) break;
    const std::string name = text_at(reader(), address_of(library->l_name), PATH_MAX);
    if (name.find('/') != std::string::npos) files.push_back({name, library->l_addr});
    next = address_of(library->l_next);
  }
  return files;
}

std::vector<ThreadState> CoreFile::threads(const ReadMemory& code) const {
  const Abi& abi = *identity_.abi;
  std::vector<ThreadState> threads;
  for (const CoreNotes::Thread& thread : notes_.threads) {
    const bool is_first = thread.tid == notes_.pid;
    threads.push_back({thread.tid, is_first ? notes_.name : "",
                       is_first ? identity_.aux(AT_RANDOM) : thread.thread_pointer,
                       abi.registers_of_status(thread.status),
                       thread.tid != crashed_thread() && abi.is_in_system_call(thread.status, code),
                       thread.tid});
  }
  std::ranges::sort(threads, {}, [&](const ThreadState& thread) {
    return std::pair(thread.tid != notes_.pid, thread.tid);
  });
  return threads;
}

int CoreFile::fatal_signal() const {
  // Those whose default is to dump core.
  constexpr std::array kDumping = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
  return std::ranges::count(kDumping, notes_.signal) != 0 ? notes_.signal : 0;
}

std::optional<pid_t> CoreFile::crashed_thread() const {
  const bool is_from_outside = notes_.sender.value_or(notes_.pid) != notes_.pid ||
                               notes_.signal == SIGQUIT || notes_.signal == SIGXCPU;
  if (fatal_signal() == 0 || is_from_outside) return std::nullopt;
  return notes_.threads.front().tid;
}

}  // namespace fiberscope::inspect
