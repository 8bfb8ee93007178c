// The symbols of C++ and Rust.
#include "analysis/names.hpp"
#include "naming.hpp"

namespace fiberscope::test {
namespace {

std::string by_cxxfilt(const std::string& symbol) {
  return split_lines(tool({"c++filt", "--no-recurse-limit", "--no-verbose", symbol})).at(0);
}

TEST(Coroutines, HaveOneNameForAllTheirParts) {
  const std::string program = built("names-languages");
  std::size_t clones = 0;
  for (const NmSymbol& part : symbols_with(program, "take_order")) {
    clones += part.name.find('.') != std::string::npos ? 1 : 0;
    EXPECT_EQ(name_at(program, part.start), "shop::take_order(int)") << part.name;
  }
  EXPECT_GE(clones, 2U);
  // As Clang names them, and as GCC does for a template and a lambda.
  EXPECT_EQ(demangle("_Z4worki.resume"), by_cxxfilt("_Z4worki"));
  EXPECT_EQ(demangle("_ZN4shop1C1mEPZNKS0_1mIdEE1TT_E27_ZNK4shop1C1mIdEE1TT_.Frame.actor.cold"),
            by_cxxfilt("_ZNK4shop1C1mIdEE1TT_"));
  EXPECT_EQ(demangle("_ZZ4mainENUlvE_clEPZZ4mainENKS_clEvE26_ZZ4mainENKUlvE_clEv.Frame.destroy"),
            by_cxxfilt("_ZZ4mainENKUlvE_clEv"));
}

TEST(LongNames, AreDemangledWhole) {
  const NmSymbol symbol = symbols_with(built("names-languages"), "dispatch")[0];
  ASSERT_GT(symbol.name.size(), 1024U);
  const std::string name = name_at(built("names-languages"), symbol.start);
  EXPECT_EQ(name, by_cxxfilt(symbol.name));
  EXPECT_EQ(short_name(name), "shop::Router::dispatch");
}

TEST(LongNames, KeepTheirShortNamesInARecording) {
  const NmSymbol symbol = symbols_with(built("names-languages"), "expand")[0];
  ASSERT_GT(by_cxxfilt(symbol.name).size(), 16384U);
  Profile profile = profile_at(built("names-languages"), {symbol.start});
  symbolize(profile, {});
  const Profile saved =
      read_profile(encode_header({.period_ns = 1}) + encode_symbols(profile.symbols));
  EXPECT_EQ(short_name(name_in(saved, {1, symbol.start})), "shop::expand");
}

TEST(LongNames, ThatAreAbsurdLoseTheirParameters) {
  const std::string deep = "_Z1f" + std::string(500'000, 'P') + "i";
  EXPECT_TRUE(demangle(deep) == "f(...)");
  // Each parameter is a pair of the one before, so the last has 2^34 parts.
  std::string doubling = "_Z1f1AIiiE";
  for (const char before : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWX")) {
    doubling += fmt::format("S_IS{0}_S{0}_E", before);
  }
  EXPECT_EQ(demangle(doubling), "f(...)");
}

// GCC 16 and Clang 22 wrote these symbols. The names are those that llvm-cxxfilt 22 gives.
TEST(NewerManglings, KeepTheirShortNames) {
  for (const auto& [symbol, name] : std::map<std::string, std::string>{
           {"_ZNH4shop4Cart3ownERS0_", "shop::Cart::own"},
           {"_ZZNH4shop4Cart3ownERS0_ENKUlT_E_clIiEEDaS2_", "shop::Cart::own::{lambda#1}"},
           {"_ZNHSt5_BindIFPFiiEiEEclIJES3_S3_Li0EiEET3_OT0_DpOT_", "std::_Bind::operator()"},
           {"_ZNK4shop3BoxIiE3getEvQ3NumIT_E", "shop::Box::get"},
           {"_ZN4shop4halfIiEET_S1_QgtstS1_Li1E.cold", "shop::half"},
           {"_ZN4shop3BoxIiE2atITnDaLi3EEEiv", "shop::Box::at"},
           {"_ZN4shop3BoxIiEC2ITkNS_3NumEiEET_", "shop::Box::Box"},
           {"_ZN4shop6thriceIiQ3NumIT_EEES1_S1_", "shop::thrice"},
           {"_ZNRSt8expectedIiiE9transformIRFiiEQ18is_constructible_vIT0_RS4_EEEDaOT_",
            "std::expected::transform"},
           {"_ZSt5applyIPFiiETkSt12__tuple_likeSt5tupleIJiEEEDcOT_OT0_", "std::apply"}}) {
    EXPECT_EQ(short_name(demangle(symbol)), name) << symbol;
  }
  EXPECT_EQ(demangle("_ZNHI"), "_ZNHI");
}

TEST(CloneSuffixes, AreDroppedOnlyAtTheEnd) {
  EXPECT_EQ(demangle("work.part.0.cold"), "work");
  EXPECT_EQ(demangle("work.__uniq.1234.llvm.5678"), "work");
  EXPECT_EQ(demangle("main.coldStart"), "main.coldStart");
  EXPECT_EQ(demangle("cache.part.Get"), "cache.part.Get");
}

TEST(Rust, IsNotSeenInTheNamesThatGccGivesUnnamedTypes) {
  EXPECT_EQ(short_name("(anonymous namespace)::run<main()::<unnamed struct> >"), "run");
  EXPECT_EQ(short_name("(anonymous namespace)::operator< <main()::<lambda()> >"), "operator<");
}

// The symbols are as rustc 1.95 writes them.
TEST(Rust, IsReadInBothManglings) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"_ZN4shop4cold14Order$LT$T$GT$3new17hf0152bbfb2d7f6f3E", "shop::cold::Order::new"},
      {"_ZN4shop4jobs66_$LT$impl$u20$shop..Job$u20$for$u20$shop..cold..Order$LT$T$GT$$GT$"
       "3run17h96bc3068269ca964E",
       "shop::cold::Order::run"},
      {"_ZN4shop4main28_$u7b$$u7b$closure$u7d$$u7d$17h7d991359c6670363E",
       "shop::main::{{closure}}"},
      {"_ZN59_$LT$fn$LP$u8$RP$$u20$.$GT$$u20$u8$u20$as$u20$shop..Job$GT$3run17h4a4be34a9ffa10baE",
       "fn(u8) .> u8::run"},
      {"_RINvCsbxQjNsTKZZh_4shop4callNCNvB2_4main0EB2_", "shop::call"},
      {"_RINvXCsbxQjNsTKZZh_4shopFhEhNtB3_3Job3runhEB3_", "fn(u8) -> u8::run"},
      {"_RINvXNtCsbxQjNsTKZZh_4shop4jobsINtNtB5_4cold5OrderhENtB5_3Job3runtEB5_",
       "shop::cold::Order::run"},
      {"_RNCNvCsbxQjNsTKZZh_4shop4main0B3_", "shop::main::{closure#0}"},
      {"_RNvMNtCsbxQjNsTKZZh_4shop4coldINtB2_5OrderhE3newB4_", "shop::cold::Order::new"},
  };
  for (const auto& [symbol, brief] : cases) {
    EXPECT_EQ(demangle(symbol), by_cxxfilt(symbol));
    EXPECT_EQ(demangle(symbol + ".llvm.123"), demangle(symbol));
    EXPECT_EQ(short_name(demangle(symbol)), brief);
  }
}

}  // namespace
}  // namespace fiberscope::test
