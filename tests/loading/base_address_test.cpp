// Libraries whose headers are not at the address by which the loader has moved them.
#include <elf.h>

#include <cstring>

#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

// Each library computes for 150 ms by its own clock.
void expect_walked_and_named(const Words& libraries, const Words& functions,
                             const Words& environment = {}) {
  const auto [result, seen] = record({}, Words{built("plugin-host")} + libraries, environment);
  ASSERT_EQ(result.status, 0) << result;
  for (const std::string& function : functions) {
    const Seen whole = seen.through(function).through("work").through("main");
    EXPECT_GT(whole.sightings(), 30U) << function << seen.text();
    EXPECT_EQ(whole.size(), seen.through(function).size());
  }
  // A module is unknown until the listener has had a core.
  EXPECT_LT(seen.ending(StackEnd::kUnknownCode).ticks(), seen.ticks() / 2) << seen.text();
}

// The first two get the addresses that they ask for, and so both have a bias of zero.
TEST(BaseAddress, PluginsThatAreLinkedToStartAboveZero) {
  expect_walked_and_named({built_library("libplaced-low.so"), built_library("libplaced-middle.so"),
                           built_library("libplaced-beyond.so")},
                          {"spin_low", "spin_middle", "spin_beyond"});
}

// Its address is past the end of an x86-64 process, so the bias is negative.
TEST(BaseAddress, ALibraryThatComesWithTheProgramAndIsMovedDown) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer wants to be the first library";
  const std::string library = built_library("libplaced-beyond.so");
  expect_walked_and_named({library}, {"spin_beyond"}, {"LD_PRELOAD=" + library});
}

// As tools that edit a library's RUNPATH may leave them.
TEST(BaseAddress, APluginWhoseProgramHeadersAreAtTheEndOfTheFile) {
  std::string file = read_file(built_library("libplaced-plain.so"));
  Elf64_Ehdr elf;
  std::memcpy(&elf, file.data(), sizeof elf);
  const std::string headers = file.substr(elf.e_phoff, elf.e_phnum * sizeof(Elf64_Phdr));
  file.resize((file.size() + 0xffff) & ~std::size_t{0xffff});
  elf.e_phoff = file.size();
  std::memcpy(file.data(), &elf, sizeof elf);
  const TempDir folder;
  write_file(folder / "moved.so", file + headers);
  expect_walked_and_named({folder / "moved.so"}, {"spin_plain"});
}

}  // namespace
}  // namespace fiberscope::test
