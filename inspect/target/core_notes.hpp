// What the notes of a core file say. Nothing in them is trusted.
#pragma once

#include <gelf.h>

#include "image.hpp"

namespace fiberscope::inspect {

struct CoreNotes {
  struct Thread {
    pid_t tid = 0;
    std::vector<std::uint64_t> status;  // See Abi::status_words.
    std::uint64_t thread_pointer = 0;
  };

  pid_t pid = 0;
  std::string name;
  std::string command;
  std::vector<Thread> threads;  // The one that took the signal comes first.
  int signal = 0;
  std::optional<pid_t> sender;  // If the signal came from kill() or the like.
  std::vector<std::uint64_t> auxv;
  std::vector<FileMapping> files;

  // Adds the notes of one segment, as far as they are whole.
  void read(Elf* elf, std::uint64_t offset, std::uint64_t size, const Abi& abi);
};

}  // namespace fiberscope::inspect
