// A program seen from outside: a live process or a core file. Used by one thread at a time.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "abi.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope::inspect {

using fiberscope_unwind::ReadMemory;

// A program or a library in the target.
struct MappedFile {
  std::string path;         // As the target knows it.
  std::uint64_t start = 0;  // The address of its ELF header.
  bool is_program = false;
  std::vector<std::string> places;  // Where its file may be found from here, the likeliest first.
};

// What the target tells of itself.
struct Identity {
  const Abi* abi = nullptr;
  pid_t pid = 0;
  std::vector<std::string> command;
  std::string root;                             // What its paths begin with, seen from here.
  std::map<std::uint64_t, std::uint64_t> auxv;  // The auxiliary vector.

  // Zero if it is missing.
  [[nodiscard]] std::uint64_t aux(std::uint64_t key) const {
    return auxv.contains(key) ? auxv.at(key) : 0;
  }
};

struct ThreadState {
  pid_t tid = 0;
  std::string name;
  // An address just above the thread's own stack, in the same mapping. Zero if it is not known.
  std::uint64_t anchor = 0;
  std::optional<Registers> registers;
  bool asleep = false;
  pid_t own_tid = 0;  // In its own namespace.
};

class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] const Identity& identity() const { return identity_; }

  // Copies up to `size` bytes, and returns how many it got. It stops at a page that the program has
  // not touched, and that includes most of its code.
  virtual std::size_t read(std::uint64_t address, void* out, std::size_t size) const = 0;
  // The same for a module's pages, touched or not. It is for a module whose file is gone.
  virtual std::size_t read_module(std::uint64_t address, void* out, std::size_t size) const {
    return read(address, out, size);
  }
  // Shows each piece of the private, writable memory that has been touched, in order. It ends early
  // if `visit` returns false.
  using Visit = std::function<bool(std::uint64_t address, Words words)>;
  virtual void scan(const Visit& visit) const = 0;

  // The program comes first. For a process, this also brings mapping_at() up to date.
  virtual std::vector<MappedFile> mapped_files() = 0;
  // Empty if nothing is mapped there.
  [[nodiscard]] AddressRange mapping_at(std::uint64_t address) const {
    const auto next = std::ranges::upper_bound(mappings_, address, {}, &AddressRange::high);
    return next != mappings_.end() && next->contains(address) ? *next : AddressRange{};
  }
  // It changes whenever the program runs.
  [[nodiscard]] virtual std::uint64_t progress() const { return 0; }

  template <typename T>
  [[nodiscard]] std::optional<T> value_at(std::uint64_t address) const {
    T value;
    return read(address, &value, sizeof value) == sizeof value ? std::optional(value)
                                                               : std::nullopt;
  }
  [[nodiscard]] ReadMemory reader() const {
    return [this](std::uint64_t address, void* out, std::size_t size) {
      return read(address, out, size);
    };
  }

 protected:
  // As much as stays in a processor's own cache while it is searched.
  static constexpr std::size_t kScanWords = 32768;

  void set_auxv(Words pairs) {
    for (; pairs.size() >= 2; pairs = pairs.subspan(2)) identity_.auxv.emplace(pairs[0], pairs[1]);
  }

  Identity identity_;
  std::vector<AddressRange> mappings_;  // In order.
};

// The text at an address, cut at `longest` bytes.
inline std::string text_at(const ReadMemory& read, std::uint64_t address, std::size_t longest) {
  std::string text(longest, '\0');
  read(address, text.data(), text.size());
  return text.substr(0, text.find('\0'));
}

}  // namespace fiberscope::inspect
