// A core file of the kernel's, gdb's or QEMU's, for either processor. Nothing in it is trusted.
#pragma once

#include "core_notes.hpp"

namespace fiberscope::inspect {

class CoreFile final : public Target {
 public:
  // `program` and `sysroot` may be empty. Throws UserError.
  CoreFile(const std::string& path, std::string program, std::string sysroot);

  std::size_t read(std::uint64_t address, void* out, std::size_t size) const override;
  void scan(const Visit& visit) const override;
  std::vector<MappedFile> mapped_files() override;

  // `code` reads the program's instructions, which a core file does not have.
  [[nodiscard]] std::vector<ThreadState> threads(const ReadMemory& code) const;
  // The signal that ended the program. Zero if the core was taken while it ran on.
  [[nodiscard]] int fatal_signal() const;
  // The thread that caused that signal. Nothing if another process sent it.
  [[nodiscard]] std::optional<pid_t> crashed_thread() const;
  // Of what it says that it has, if it was cut off.
  [[nodiscard]] std::uint64_t missing_bytes() const { return missing_bytes_; }
  [[nodiscard]] std::uint64_t written_unix_ns() const { return written_unix_ns_; }

 private:
  struct Segment {
    AddressRange range;  // Only the part that the file has.
    std::uint64_t offset = 0;
    bool is_writable = false;
  };

  void read_segments(Elf* elf, std::uint64_t file_size);
  [[nodiscard]] std::vector<std::string> places_of(const std::string& path) const;
  [[nodiscard]] std::uint64_t program_start(const Descriptor& program) const;
  [[nodiscard]] std::vector<MappedFile> files_of_loader() const;

  Descriptor file_;
  std::string program_;
  std::vector<Segment> segments_;  // In order.
  CoreNotes notes_;
  std::uint64_t missing_bytes_ = 0;
  std::uint64_t written_unix_ns_ = 0;
};

}  // namespace fiberscope::inspect
