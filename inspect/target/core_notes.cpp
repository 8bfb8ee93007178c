#include "core_notes.hpp"

#include <cstring>

#include "stackwalk/byte_reader.hpp"

namespace fiberscope::inspect {
namespace {

std::string_view text_in(const ByteReader& bytes) {
  const std::string_view all(reinterpret_cast<const char*>(bytes.rest().data()), bytes.size());
  return all.substr(0, all.find('\0'));
}

std::vector<std::uint64_t> words_in(ByteReader bytes) {
  std::vector<std::uint64_t> words(bytes.size() / 8);
  for (std::uint64_t& word : words) word = bytes.fixed<std::uint64_t>();
  return words;
}

// The offsets here are those of elf_prstatus, elf_prpsinfo and siginfo_t on a 64-bit processor.
void read_thread(const ByteReader& note, const Abi& abi, CoreNotes& notes) {
  const ByteReader status = note.from(112).take(abi.status_words * 8);
  if (!status.ok()) return;
  if (notes.threads.empty()) notes.signal = note.from(12).fixed<std::int16_t>();
  CoreNotes::Thread& thread = notes.threads.emplace_back();
  thread.tid = note.from(32).fixed<pid_t>();
  thread.status = words_in(status);
  thread.thread_pointer = abi.thread_pointer_of_status(thread.status);
}

void read_process(const ByteReader& note, CoreNotes& notes) {
  notes.pid = note.from(24).fixed<pid_t>();
  notes.name = text_in(note.from(40).take(16));
  notes.command = text_in(note.from(56).take(80));
  notes.command.erase(notes.command.find_last_not_of(' ') + 1);
}

// A count and a page size, three numbers for each mapping, and then their paths.
std::vector<FileMapping> read_files(ByteReader note) {
  const auto count = std::min(note.fixed<std::uint64_t>(), note.size() / 24);
  const auto page = note.fixed<std::uint64_t>();
  ByteReader numbers = note.take(count * 24);
  std::vector<FileMapping> files;
  while (!numbers.empty() && !note.empty()) {
    const auto [low, high, pages] = numbers.fixed<std::array<std::uint64_t, 3>>();
    const std::string_view path = text_in(note);
    note.take(path.size() + 1);
    files.push_back(FileMapping::of({low, high}, pages * page, path));
  }
  return files;
}

}  // namespace

void CoreNotes::read(Elf* elf, std::uint64_t offset, std::uint64_t size, const Abi& abi) {
  Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<std::int64_t>(offset), size, ELF_T_NHDR);
  if (data == nullptr) return;
  const std::span bytes(static_cast<const std::uint8_t*>(data->d_buf), data->d_size);
  GElf_Nhdr header;
  std::size_t owner_at = 0;
  std::size_t at = 0;
  for (std::size_t next = 0; (next = gelf_getnote(data, next, &header, &owner_at, &at)) != 0;) {
    const ByteReader all(bytes, 0);
    const std::string_view owner = text_in(all.from(owner_at).take(header.n_namesz));
    if (owner != "CORE" && owner != "LINUX") continue;
    const ByteReader note(all.from(at).take(header.n_descsz).rest(), 0);
    switch (header.n_type) {
      case NT_PRSTATUS: read_thread(note, abi, *this); break;
      case NT_PRPSINFO: read_process(note, *this); break;
      case NT_AUXV: auxv = words_in(note); break;
      case NT_FILE: files = read_files(note); break;
      case NT_ARM_TLS:
        if (!threads.empty()) threads.back().thread_pointer = note.from(0).fixed<std::uint64_t>();
        break;
      case NT_SIGINFO:
        // A code above zero means that the kernel raised it, for what the thread did.
        if (threads.size() == 1 && note.from(8).fixed<int>() <= 0) {
          sender = note.from(16).fixed<pid_t>();
        }
        break;
      default: break;
    }
  }
}

}  // namespace fiberscope::inspect
