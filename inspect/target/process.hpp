// A live process, read through /proc. Nothing here stops it, or changes its memory.
//
// It is read through /proc/PID/mem. process_vm_readv would be faster, but it pins the pages, and a
// pin gives the process its own copy of each page that it shared with its parent.
#pragma once

#include "target.hpp"
#include "touched_pages.hpp"

namespace fiberscope::inspect {

// The whole of a file in /proc. Empty if it cannot be read.
std::string read_proc_file(const std::string& path);
// What follows "NAME:" in the text of a status file.
std::string_view status_field(std::string_view status, std::string_view name);

class LiveProcess final : public Target {
 public:
  // Throws UserError, with the remedy, if it cannot be read.
  explicit LiveProcess(pid_t pid);

  std::size_t read(std::uint64_t address, void* out, std::size_t size) const override;
  std::size_t read_module(std::uint64_t address, void* out, std::size_t size) const override;
  void scan(const Visit& visit) const override;
  std::vector<MappedFile> mapped_files() override;
  [[nodiscard]] std::uint64_t progress() const override;

  // In the order in which they were made.
  [[nodiscard]] std::vector<pid_t> thread_ids() const;
  // Whether it has exited, or has become another program.
  [[nodiscard]] bool is_gone() const;
  // Throws UserError if so.
  void check_not_gone() const;

 private:
  explicit LiveProcess(pid_t pid, const std::string& folder);

  std::string folder_;
  Descriptor memory_;
  TouchedPages touched_;
  std::vector<AddressRange> writable_;
};

}  // namespace fiberscope::inspect
