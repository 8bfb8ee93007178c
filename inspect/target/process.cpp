#include "process.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "image.hpp"
#include "recording/events.hpp"

namespace fiberscope::inspect {
namespace {

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> ids;
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", pid), gone), end;
       thread != end; thread.increment(gone)) {
    ids.push_back(std::stoi(thread->path().filename()));
  }
  return ids;
}

// The first thread may have exited while others go on, and its folder then shows no memory.
std::string folder_with_memory(pid_t pid) {
  for (const pid_t tid : threads_of(pid)) {
    std::string folder = fmt::format("/proc/{}", tid);
    if (!status_field(read_proc_file(folder + "/status"), "VmSize").empty()) return folder;
  }
  throw UserError(fmt::format("process {} has ended, or is a thread of the kernel", pid));
}

std::string why_refused(const std::string& folder) {
  const std::string scope = read_proc_file("/proc/sys/kernel/yama/ptrace_scope").substr(0, 1);
  const std::string status = read_proc_file(folder + "/status");
  if (scope == "3")
    return "kernel.yama.ptrace_scope is 3, which only a reboot changes. Read a core";
  if (!status_field(status, "Uid").starts_with(fmt::format("{}\t", geteuid()))) {
    return "it is another user's. Run this as that user, as root, or with CAP_SYS_PTRACE";
  }
  if (scope == "1" || scope == "2") {
    return fmt::format(
        "kernel.yama.ptrace_scope is {}. Run this as root or with CAP_SYS_PTRACE, or set that to 0",
        scope);
  }
  return "it is not dumpable, or has rights that this command lacks. Run this as root, or with "
         "CAP_SYS_PTRACE";
}

Descriptor open_memory(pid_t pid, const std::string& folder, const char* name) {
  Descriptor file(fmt::format("{}/{}", folder, name));
  const int error = errno;
  if (file) return file;
  if (error == EACCES || error == EPERM) {
    throw UserError(fmt::format("no permission to read process {}: {}", pid, why_refused(folder)));
  }
  throw UserError(
      fmt::format("cannot read {}/{}: {}", folder, name, std::generic_category().message(error)));
}

std::string_view take_word(std::string_view& line, char end) {
  const std::string_view word = line.substr(0, line.find(end));
  line.remove_prefix(std::min(line.find_first_not_of(end, word.size()), line.size()));
  return word;
}

std::uint64_t hex_number(std::string_view word) {
  std::uint64_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value, 16);
  return value;
}

}  // namespace

std::string read_proc_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string_view status_field(std::string_view status, std::string_view name) {
  const std::string label = fmt::format("\n{}:\t", name);
  const std::size_t start = status.find(label);
  if (start == std::string_view::npos) return {};
  status.remove_prefix(start + label.size());
  return status.substr(0, status.find('\n'));
}

LiveProcess::LiveProcess(pid_t pid) : LiveProcess(pid, folder_with_memory(pid)) {}

LiveProcess::LiveProcess(pid_t pid, const std::string& folder)
    : folder_(folder),
      memory_(open_memory(pid, folder, "mem")),
      touched_(open_memory(pid, folder, "pagemap")) {
  identity_ = {.abi = &own_abi(), .pid = pid, .root = folder + "/root"};
  // A user may well give the id of a thread.
  const std::string status = read_proc_file(folder + "/status");
  const std::string_view group = status_field(status, "Tgid");
  std::from_chars(group.data(), group.data() + group.size(), identity_.pid);
  const std::string command = read_proc_file(folder + "/cmdline");
  for (std::string_view rest = command; !rest.empty();) {
    identity_.command.emplace_back(take_word(rest, '\0'));
  }
  std::array<std::uint64_t, 128> auxv{};
  Descriptor(folder + "/auxv").read_at(0, auxv.data(), sizeof auxv);
  set_auxv(auxv);
  Elf64_Ehdr program{};
  if (Descriptor(folder + "/exe").read_at(0, &program, sizeof program) != 0 &&
      (program.e_ident[EI_CLASS] != ELFCLASS64 || program.e_machine != own_abi().machine)) {
    throw UserError(fmt::format("process {} is not a 64-bit program for this processor", pid));
  }
}

std::size_t LiveProcess::read(std::uint64_t address, void* out, std::size_t size) const {
  const std::size_t touched = touched_.leading(address, size);
  return touched == 0 ? 0 : memory_.read_at(address, out, touched);
}

std::size_t LiveProcess::read_module(std::uint64_t address, void* out, std::size_t size) const {
  return memory_.read_at(address, out, size);
}

void LiveProcess::scan(const Visit& visit) const {
  std::vector<std::uint64_t> words(kScanWords);
  const auto page = static_cast<std::uint64_t>(getpagesize());
  std::vector<AddressRange> pieces;
  for (AddressRange rest : writable_) {
    while (rest.low < rest.high) {
      pieces.clear();
      rest.low = touched_.next(rest, pieces);
      for (AddressRange piece : pieces) {
        while (piece.low < piece.high) {
          const std::size_t count = memory_.read_at(
              piece.low, words.data(), std::min(kScanWords * 8, piece.high - piece.low));
          if (count != 0 && !visit(piece.low, Words(words).first(count / 8))) return;
          piece.low += std::max(count, page);
        }
      }
    }
  }
}

std::vector<MappedFile> LiveProcess::mapped_files() {
  mappings_.clear();
  writable_.clear();
  std::vector<FileMapping> of_files;
  std::ifstream maps(folder_ + "/maps");
  for (std::string text; std::getline(maps, text);) {
    std::string_view line = text;
    const AddressRange range{hex_number(take_word(line, '-')), hex_number(take_word(line, ' '))};
    const std::string_view rights = take_word(line, ' ');
    const std::uint64_t offset = hex_number(take_word(line, ' '));
    take_word(line, ' ');
    take_word(line, ' ');
    // The list is read in pieces while it changes, so it can repeat a mapping that has grown.
    if (!mappings_.empty() && range.low < mappings_.back().high) continue;
    mappings_.push_back(range);
    const bool is_device = line.starts_with("/dev/") && !line.starts_with("/dev/zero") &&
                           !line.starts_with("/dev/shm/");
    if (is_device || !rights.ends_with('p')) continue;
    if (rights.starts_with("rw")) writable_.push_back(range);
    if (line.starts_with('/')) of_files.push_back(FileMapping::of(range, offset, line));
  }

  std::vector<MappedFile> files;
  for (const FileMapping* first : loaded_files(of_files, identity_.aux(AT_PHDR))) {
    MappedFile& file = files.emplace_back(
        MappedFile{first->path, first->range.low, first->range.contains(identity_.aux(AT_PHDR))});
    if (file.is_program) file.places.push_back(folder_ + "/exe");
    // Only root may open this one.
    file.places.push_back(
        fmt::format("{}/map_files/{:x}-{:x}", folder_, first->range.low, first->range.high));
    if (first->is_deleted) continue;
    file.places.push_back(identity_.root + file.path);
    file.places.push_back(file.path);  // The paths of a process in a chroot are given whole.
  }
  if (const std::uint64_t vdso = identity_.aux(AT_SYSINFO_EHDR); vdso != 0) {
    files.push_back({std::string(kVdsoName), vdso});
  }
  return files;
}

std::uint64_t LiveProcess::progress() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(identity_.pid, &clock) == 0) clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

std::vector<pid_t> LiveProcess::thread_ids() const { return threads_of(identity_.pid); }

bool LiveProcess::is_gone() const {
  // The descriptor belongs to one address space, and is at its end once that is no more. Until
  // then, an address that is not mapped gives an error.
  char byte = 0;
  return pread(memory_.number(), &byte, 1, 0) == 0;
}

void LiveProcess::check_not_gone() const {
  if (!is_gone()) return;
  throw UserError(fmt::format(
      "process {} exited, or became another program, while it was being read. If it crashed, read "
      "its core file with `fiberscope tasks CORE`",
      identity_.pid));
}

}  // namespace fiberscope::inspect
