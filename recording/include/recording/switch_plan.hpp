// What the command's finder tells the preload library about one module, and how it is asked.
//
// Both ends are of one build, so the structs cross the socket as they are. The library sends a
// Query with the module's open file beside it. The finder answers with an Answer, its sites, and
// the bytes of its unwind tables.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fiberscope {

enum class SwitchKind : std::uint8_t {
  kSwap,     // Saves one stack's registers and resumes another's.
  kSetjmp,   // Saves them and returns,
  kLongjmp,  // and its counterpart, which only resumes.
  kLaunch,   // Moves to an empty stack and jumps to a function there.
  kCopy,     // Shifts the stack pointer and copies another task's frames into place.
};

constexpr std::string_view name_of(SwitchKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"swap", "setjmp", "longjmp", "launch",
                                                      "copy"};
  return kNames.at(static_cast<std::size_t>(kind));
}

// How to compute a value from the registers at a site: take the base and add the first offset.
// Then, for each load, read the word there and add the next offset.
struct ValuePath {
  // Bases that are not registers. No register's DWARF number is this high.
  static constexpr std::uint8_t kNone = 0xff;
  static constexpr std::uint8_t kModule = 0xfe;  // The module's load bias.
  static constexpr std::uint8_t kThreadPointer = 0xfd;
  static constexpr std::size_t kMostLoads = 3;

  std::uint8_t base = kNone;  // Or a register's DWARF number.
  std::uint8_t loads = 0;
  std::array<std::int64_t, kMostLoads + 1> offsets{};

  [[nodiscard]] bool known() const noexcept { return base != kNone; }
  bool operator==(const ValuePath&) const = default;
};

template <std::size_t kRoom>
struct FixedText {
  std::array<char, kRoom> bytes{};

  FixedText& operator=(std::string_view text) noexcept {
    bytes = {};
    text.copy(bytes.data(), kRoom - 1);
    return *this;
  }
  [[nodiscard]] std::string_view view() const noexcept {
    const std::string_view all(bytes.data(), kRoom);
    return all.substr(0, all.find('\0'));
  }
};

// Where a routine leaves the registers of a task that it parks, so that they can be found in
// memory.
struct ContextLayout {
  // An offset from the saved stack pointer, or from the word of a record that holds that pointer.
  struct Place {
    enum Base : std::uint8_t { kUnknown, kStack, kRecord };
    Base base = kUnknown;
    std::int32_t offset = 0;
    bool operator==(const Place&) const = default;
  };
  Place pc;
  Place fp;
  std::int32_t sp_offset = 0;      // The stack pointer at `pc`, less the saved one.
  std::int32_t record_offset = 0;  // Of the saved stack pointer in its record.
  // Though a record has the pc, the call's own return address stays on the stack too.
  bool keeps_return_address = false;
  // The pc of every task that an inlined switch parks. Zero if the pc is a return address.
  std::uint64_t resumes_at = 0;

  [[nodiscard]] bool known() const noexcept { return pc.base != Place::kUnknown; }
  bool operator==(const ContextLayout&) const = default;
};

// One switch routine, and the instruction in it at which the library can look on. Addresses are the
// file's.
struct SwitchSite {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t address = 0;
  SwitchKind kind = SwitchKind::kSwap;
  // The return address and the frame pointer at `address` are those of the routine's caller. If
  // not, the switch is inlined in a larger function, which is walked from `address`.
  bool at_entry = false;
  bool resumes_at_return = false;    // A task that left here goes on at its return address.
  bool has_setjmp = false;           // Of a longjmp or a launch: its saves are seen too.
  bool only_through_loader = false;  // It is exported, and its own module never calls it directly.

  // The instructions that a jump at `address` overwrites.
  std::uint8_t displaced_size = 0;
  std::uint8_t relative_at = 0;  // Where they hold a 32-bit offset from the pc; zero if nowhere.
  std::array<std::uint8_t, 24> displaced{};

  std::int64_t saved_sp_offset = 0;  // The stack pointer as it is saved, less that at `address`.
  std::int64_t arrival_offset = 0;   // The stack pointer at the last jump, less that loaded.
  ValuePath saved_in;                // The word that receives the leaving stack pointer.
  ValuePath to_sp;
  ValuePath to_pc;
  ContextLayout context;  // Of a swap or a setjmp.

  FixedText<128> name;
  FixedText<96> refusal;  // Why it must be left alone; empty if it need not.
};

namespace finder {

// Holds a Contact.
inline constexpr const char* kVariable = "FIBERSCOPE_RECORD_FINDER";

struct Contact {
  std::uint64_t socket = 0;  // A part of its name.
  std::uint64_t key = 0;
  std::uint64_t user = 0;
  std::uint64_t seccomp_filters = 0;  // The command's own, which are known to allow a socket.
  bool may_patch = true;
  std::vector<std::string> named;  // With --switch. None has a line break.

  [[nodiscard]] sockaddr_un address() const;
  [[nodiscard]] std::string encode() const;
  static std::optional<Contact> decode(std::string_view text);
};

// How many the calling thread is under.
std::uint64_t seccomp_filters();

struct Query {
  std::uint64_t key = 0;  // Anyone can reach an abstract socket, but only the program knows this.
  std::uint32_t site_bytes = sizeof(SwitchSite);  // A library of another build is turned away.
  std::uint32_t machine = 0;                      // As the library's own ELF header has it.
};

struct Answer {
  std::uint64_t sites = 0;
  // An .eh_frame_hdr and .eh_frame for the code that the module's own do not cover. They are made
  // to lie at `tables_address`, counted as the file's addresses are.
  std::uint64_t table_bytes = 0;
  std::uint64_t tables_address = 0;
};

}  // namespace finder
}  // namespace fiberscope
