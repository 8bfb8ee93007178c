// Reads the program headers of a module that may be unloaded at any moment.
//
// The public part of the loader's record of a module does not lead to them. A library may be linked
// to start at any address, its headers may have been moved to the end of the file, and they need
// not be mapped at all. The private part points at them, at a place that is found by trial.
#pragma once

#include <link.h>

#include <cstdint>
#include <vector>

namespace fiberscope {

class ProgramHeaderReader {
 public:
  // Calls the loader.
  ProgramHeaderReader();

  // `link` is a copy of the record at `address`. Empty if the module has gone. It takes no lock,
  // and cannot fault.
  [[nodiscard]] std::vector<ElfW(Phdr)> read(std::uintptr_t address, const link_map& link) const;

 private:
  std::size_t offset_ = 0;  // Of the pointer in each record. Zero if it was not found.
};

}  // namespace fiberscope
