// Asks fiberscope for the names of chosen addresses, and binutils for the truth.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "analysis/symbolize.hpp"
#include "analysis/text.hpp"
#include "elf/elf_file.hpp"
#include "support/seen.hpp"

namespace fiberscope::test {

namespace fs = std::filesystem;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The output of a command that must succeed.
inline std::string tool(const Words& command) {
  const Result result = run(command);
  EXPECT_EQ(result.status, 0) << command[0] << ": " << result;
  return result.out;
}

inline Words split_lines(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

struct NmSymbol {
  std::string name;
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::vector<std::uint64_t> addresses() const {
    std::vector<std::uint64_t> all;
    for (std::uint64_t at = start; at < start + size; ++at) all.push_back(at);
    return all;
  }
};

// The symbols of code that have `part` in their names. Throws if there is none.
inline std::vector<NmSymbol> symbols_with(const std::string& file, const std::string& part) {
  std::vector<NmSymbol> found;
  for (const std::string& line : split_lines(tool({"nm", "--portability", file}))) {
    NmSymbol symbol;
    char type = 0;
    std::istringstream(line) >> symbol.name >> type >> std::hex >> symbol.start >> symbol.size;
    if (std::string_view("tTW").find(type) != std::string_view::npos &&
        symbol.name.find(part) != std::string::npos) {
      found.push_back(symbol);
    }
  }
  if (found.empty()) throw std::runtime_error(file + " has no symbol with " + part);
  return found;
}

// A recording that has these addresses of the file, without names.
inline Profile profile_at(const std::string& file, const std::vector<std::uint64_t>& addresses) {
  Profile profile;
  profile.modules[1] = {.id = 1, .path = file, .build_id = ElfFile::open(file)->build_id()};
  for (const std::uint64_t address : addresses) profile.nodes.push_back({{}, {1, address}});
  return profile;
}

// Of the function that is not inlined. Empty if it has none.
inline std::string name_in(const Profile& profile, Location location) {
  const auto found = profile.symbols.frames.find(location);
  if (found == profile.symbols.frames.end()) return {};
  return profile.symbols.text(found->second.back().function);
}

inline std::string name_at(const std::string& file, std::uint64_t address) {
  Profile profile = profile_at(file, {address});
  symbolize(profile, {});
  return name_in(profile, {1, address});
}

// What the command itself appends to a recording is left out, as if `record` had been killed.
inline Profile without_appended_names(const std::string& path) {
  Profile profile = read_profile_file(path);
  profile.symbols = {};
  return profile;
}

inline Result record_to(const std::string& path, const Words& program, const Words& flags = {},
                        const Words& environment = {}) {
  Result result =
      fiberscope(Words{"record", "-o", path} + flags + Words{"--"} + program, environment);
  EXPECT_EQ(result.status, 0) << result;
  return result;
}

}  // namespace fiberscope::test
