// The search for switch routines, on the modules that are built from this folder's assembly.
#include <gmock/gmock.h>

#include <filesystem>

#include "inspect/switch_finder.hpp"
#include "support/process.hpp"

namespace fiberscope::test {
namespace {

namespace fs = std::filesystem;
using Sites = std::vector<SwitchSite>;

Sites sites_in(const std::string& path, const Words& named = {}) {
  const auto file = ElfFile::open(path);
  if (file == nullptr) throw std::runtime_error("cannot open " + path);
  return inspect::find_switches(*file, inspect::extra_tables(*file, path), named);
}

SwitchSite site_named(const Sites& sites, std::string_view name) {
  const auto found = std::ranges::find(sites, name, [](auto& site) { return site.name.view(); });
  if (found == sites.end()) throw std::runtime_error(std::string(name) + " was not found");
  return *found;
}

// The kinds of those that may be redirected, by name.
std::map<std::string, std::string> accepted(const Sites& sites) {
  std::map<std::string, std::string> kinds;
  for (const SwitchSite& site : sites) {
    if (site.refusal.view().empty()) kinds[std::string(site.name.view())] = name_of(site.kind);
  }
  return kinds;
}

class Finder : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!fs::exists(module("routines"))) GTEST_SKIP() << "no " << GetParam() << "-linux-gnu-gcc";
  }

  static std::string module(const std::string& name) {
    return built_library("search-" + name + "-" + GetParam() + ".so");
  }
  static SwitchSite site(std::string_view name) {
    return site_named(sites_in(module("routines")), name);
  }
  template <typename T>
  static T for_x86_or_arm(T x86, T arm) {
    return GetParam() == "x86_64" ? x86 : arm;
  }
  // An argument's register, or with `offset` the word which it points at.
  static ValuePath argument(std::uint8_t index, std::optional<std::int64_t> offset = {}) {
    return {.base = for_x86_or_arm<std::uint8_t>(index == 0 ? 5 : 4, index),
            .loads = static_cast<std::uint8_t>(offset ? 1 : 0),
            .offsets = {offset.value_or(0)}};
  }
};
INSTANTIATE_TEST_SUITE_P(Processor, Finder, testing::Values("x86_64", "aarch64"),
                         [](auto& processor) { return processor.param; });

TEST_P(Finder, AcceptsEverySwitchAndNothingElse) {
  const std::map<std::string, std::string> expected = {
      {"swap_pushing", "swap"}, {"swap_records", "swap"}, {"swap_handing", "swap"},
      {"swap_inlined", "swap"}, {"own_setjmp", "setjmp"}, {"own_longjmp", "longjmp"},
      {"launch_on", "launch"},  {"swap_copying", "copy"}};
  EXPECT_EQ(accepted(sites_in(module("routines"))), expected);
}

TEST_P(Finder, AFrameThatIsPushed) {
  const SwitchSite found = site("swap_pushing");
  const std::int64_t frame = for_x86_or_arm(48, 160);
  EXPECT_EQ(found.address, found.start);
  EXPECT_TRUE(found.at_entry && found.resumes_at_return);
  EXPECT_EQ(found.saved_sp_offset, -frame);
  EXPECT_EQ(found.to_sp, argument(1));
  EXPECT_EQ(found.to_pc, argument(1, for_x86_or_arm(48, 152)));
  EXPECT_EQ(found.arrival_offset, for_x86_or_arm(56, 160));
}

TEST_P(Finder, RecordsBehindALandingPad) {
  const SwitchSite found = site("swap_records");
  EXPECT_EQ(found.address, found.start + 4);
  EXPECT_TRUE(found.at_entry && found.resumes_at_return);
  EXPECT_EQ(found.saved_sp_offset, for_x86_or_arm(8, 0));
  EXPECT_EQ(found.saved_in, argument(0));
  EXPECT_EQ(found.to_sp, argument(1, 0));
  EXPECT_EQ(found.to_pc, argument(1, 8));
  EXPECT_EQ(found.arrival_offset, 0);
}

TEST_P(Finder, AStackPointerThatIsHandedOver) {
  const SwitchSite found = site("swap_handing");
  EXPECT_EQ(found.saved_sp_offset, for_x86_or_arm(-0x48, -176));
  EXPECT_FALSE(found.saved_in.known());
  EXPECT_EQ(found.to_sp, argument(0));
  EXPECT_EQ(found.to_pc, argument(0, for_x86_or_arm(0x48, 168)));
  EXPECT_EQ(found.arrival_offset, for_x86_or_arm(0x50, 176));
}

TEST_P(Finder, ASwitchInsideALargerFunction) {
  const SwitchSite found = site("swap_inlined");
  EXPECT_FALSE(found.at_entry);
  EXPECT_GT(found.address, found.start);
  EXPECT_EQ(found.saved_sp_offset, 0);
  EXPECT_EQ(found.to_sp, argument(1, 0));
}

TEST_P(Finder, ALongjmpIsPairedWithItsSetjmp) {
  const SwitchSite found = site("own_longjmp");
  EXPECT_TRUE(found.has_setjmp);
  EXPECT_EQ(found.to_sp, argument(0, 0));
  EXPECT_EQ(found.to_pc, argument(0, 8));
}

TEST_P(Finder, SymbolsAreNotNeeded) {
  const auto places = [](const Sites& sites) {
    std::vector<std::tuple<std::uint64_t, std::string_view, std::int64_t>> all;
    for (const SwitchSite& one : sites) {
      if (!one.refusal.view().empty()) continue;
      all.emplace_back(one.address, name_of(one.kind), one.saved_sp_offset);
    }
    return all;
  };
  const Sites stripped = sites_in(module("stripped"));
  ASSERT_FALSE(stripped.empty());
  EXPECT_EQ(stripped.front().name.view(), "");
  EXPECT_EQ(places(stripped), places(sites_in(module("routines"))));
}

TEST_P(Finder, CompiledCodeThatSetsTheStackPointerIsNoSwitch) {
  for (const char* name : {"unoptimised", "optimised", "bare"}) {
    for (const SwitchSite& found : sites_in(module(name))) {
      ADD_FAILURE() << name << ": " << found.name.view() << " at " << found.address;
    }
  }
}

TEST_P(Finder, NorIsACallOnAnotherStackOrAnAlignedFrame) {
  EXPECT_THROW(site("call_on_stack"), std::runtime_error);
  EXPECT_THROW(site("realign_by_hand"), std::runtime_error);
}

TEST_P(Finder, WhatCannotBeRedirectedSafelyIsRefusedWithAReason) {
  using testing::HasSubstr;
  EXPECT_THAT(site("swap_with_vector").refusal.view(), HasSubstr("vector registers"));
  // On AArch64 the jump replaces one instruction, which has no middle.
  if (GetParam() != "x86_64") return;
  EXPECT_THAT(site("swap_with_two_entries").refusal.view(), HasSubstr("into the middle"));
}

TEST_P(Finder, ANamedFunctionNeedsLessEvidenceButMustBeUnderstood) {
  const Sites sites = sites_in(module("routines"), {"swap_sparing", "swap_scrambling",
                                                    "call_on_stack", "launch_by_call", "absent"});
  EXPECT_EQ(accepted(sites)["swap_sparing"], "swap");
  EXPECT_NE(site_named(sites, "swap_scrambling").refusal.view(), "");
  EXPECT_THAT(site_named(sites, "call_on_stack").refusal.view(),
              testing::HasSubstr("not understood as a switch"));
  EXPECT_EQ(accepted(sites)["launch_by_call"], "launch");
  EXPECT_THROW(site_named(sites, "absent"), std::runtime_error);
}

TEST_P(Finder, ADamagedFileYieldsNoSiteOutsideIt) {
  const TempDir folder;
  const std::string whole = read_file(module("routines"));
  for (std::size_t at = EI_NIDENT; at < whole.size(); at += at < 1024 ? 5 : whole.size() / 200) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(~bytes[at]);
    write_file(folder / "damaged", bytes);
    if (ElfFile::open(folder / "damaged") == nullptr) continue;
    for (const SwitchSite& found : sites_in(folder / "damaged")) {
      const std::string displaced(found.displaced.begin(),
                                  found.displaced.begin() + found.displaced_size);
      EXPECT_NE(bytes.find(displaced), std::string::npos) << "damaged at " << at;
    }
  }
}

// A copy that is large enough to be cached. Without its code, only the cache can know its sites.
class FinderCache : public Finder {
 protected:
  [[nodiscard]] std::size_t search(bool with_code, const std::string& name = "routines") const {
    std::string bytes = read_file(module(name));
    if (!with_code) {
      ElfFile::open(module(name))
          ->for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view section) {
            if (section == ".text") std::fill_n(&bytes[header.sh_offset], header.sh_size, 0);
          });
    }
    bytes.resize(std::size_t{5} << 20);
    write_file(folder_ / "large", bytes);
    return inspect::find_switches_cached(*ElfFile::open(folder_ / "large"), {}, cache_).size();
  }

  const TempDir folder_;
  const fs::path cache_ = folder_ / "cache/fiberscope";
};
INSTANTIATE_TEST_SUITE_P(Processor, FinderCache, testing::Values("x86_64", "aarch64"),
                         [](auto& processor) { return processor.param; });

TEST_P(FinderCache, AnswersByBuildId) {
  const std::size_t count = sites_in(module("routines")).size();
  EXPECT_EQ(search(true), count);
  EXPECT_EQ(search(false), count);
  EXPECT_EQ(search(true, "optimised"), 0U);
}

TEST_P(FinderCache, ADamagedEntryIsNotBelieved) {
  for (const bool is_cut : {false, true}) {
    fs::remove_all(cache_);
    ASSERT_GT(search(true), 0U);
    const std::string entry = fs::directory_iterator(cache_)->path();
    std::string bytes = read_file(entry);
    bytes[1] ^= 1;
    write_file(entry, is_cut ? read_file(entry).substr(0, sizeof(SwitchSite)) : bytes);
    EXPECT_EQ(search(false), 0U);
  }
}

TEST_P(FinderCache, AFolderThatOthersCanWriteToIsNotUsed) {
  ASSERT_GT(search(true), 0U);
  fs::permissions(cache_, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(search(false), 0U);
}

TEST_P(FinderCache, AFolderThatCannotBeMadeDoesNoHarm) {
  write_file(cache_.parent_path(), "a file");
  EXPECT_EQ(search(true), sites_in(module("routines")).size());
}

}  // namespace
}  // namespace fiberscope::test
