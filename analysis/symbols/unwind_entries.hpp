// Where functions begin and end, from the unwind information that even a stripped file has.
#pragma once

#include <map>

#include "elf/elf_file.hpp"
#include "stackwalk/eh_frame.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class UnwindEntries {
 public:
  // The file must outlive this. A null one has no entries.
  explicit UnwindEntries(const ElfFile* file);

  [[nodiscard]] std::optional<AddressRange> function_at(std::uint64_t address) const;

 private:
  void list_entries(const ElfFile& file);

  std::optional<UnwindTables> indexed_;
  std::map<std::uint64_t, AddressRange> listed_;  // By start, if the linker wrote no index.
};

}  // namespace fiberscope
