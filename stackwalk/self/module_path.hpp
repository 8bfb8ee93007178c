// Finds the file from which a module of this process was mapped. Opens nothing; not for handlers.
//
// The loader's name for it is only what was passed to dlopen. That may be relative to a folder that
// the program has left, a link that now leads elsewhere, or a descriptor that has been closed.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string>

namespace fiberscope {

struct MappedFile {
  std::string path;  // Where it is, or last was.
  std::string link;  // A name that still leads to this very file. Empty if there is none.

  // Zero if the file cannot be reached.
  [[nodiscard]] std::int64_t modified_ns() const;
};

// `name` is the loader's, which is empty for the program.
MappedFile find_mapped_file(const std::string& name, std::uintptr_t bias,
                            std::span<const ElfW(Phdr)> headers);

}  // namespace fiberscope
