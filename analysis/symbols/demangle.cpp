// Turns the symbols of C++ and Rust into the names that their source has.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "analysis/names.hpp"

#define HAVE_DECL_BASENAME 1  // Else libiberty declares one that conflicts with the C library's.
#include <libiberty/demangle.h>

namespace fiberscope {
namespace {

// Substitutions let a short symbol stand for a name of any length.
constexpr std::size_t kLongestDemangled = std::size_t{16} << 20;
constexpr std::size_t kLongestOnAnyStack = 1024;  // Of symbols, for libiberty.

// Without what compilers append to the parts and copies of a function: ".constprop.0.cold".
std::string_view without_clone_suffixes(std::string_view symbol) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"cold", "part", "isra", "constprop", "lto_priv",
                                       "localalias", "llvm", "__uniq", "__part", "specialized"});
  for (std::string_view rest = symbol;;) {
    const std::size_t dot = rest.rfind('.');
    if (dot == 0 || dot == std::string_view::npos) return symbol;
    const std::string_view word = rest.substr(dot + 1);
    rest = rest.substr(0, dot);
    if (std::ranges::count(kWords, word) != 0) {
      symbol = rest;
    } else if (word.find_first_not_of("0123456789ABCDEF") != std::string_view::npos) {
      return symbol;
    }
  }
}

// Empty if the symbol is of neither language. These forms of the demanglers allocate nothing, so an
// exception may leave them.
template <std::size_t kLongest = kLongestDemangled>
std::string run_demanglers(const std::string& symbol, int options) {
  const auto append = [](const char* piece, std::size_t size, void* out) {
    auto& name = *static_cast<std::string*>(out);
    if (name.append(piece, size).size() > kLongest) throw std::length_error("name");
  };
  // Rust's comes first, because its older symbols are also valid in C++.
  for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
    try {
      if (std::string name; demangler(symbol.c_str(), options, append, &name) != 0) return name;
    } catch (const std::exception&) {
      break;
    }
  }
  return {};
}

// libiberty keeps its tables on the stack, and so refuses a symbol of over 1,024 characters unless
// it is told not to. Such a one gets a thread with a stack to match.
std::string demangle_any_length(const std::string& symbol) {
  constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI;
  constexpr std::size_t kLongestSymbol = std::size_t{1} << 20;
  // The tables take 72 bytes a character, and each character may begin a few nested calls.
  constexpr std::size_t kStackPerCharacter = 1024;
  constexpr std::size_t kStackForPrinting = std::size_t{8} << 20;
  // Rust's symbols can refer to themselves, which only the limit on recursion stops.
  if (symbol.size() <= kLongestOnAnyStack || symbol.starts_with("_R")) {
    return run_demanglers(symbol, kOptions);
  }
  if (symbol.size() > kLongestSymbol) return {};
  std::string name = symbol;
  const auto work = [](void* text) -> void* {
    auto& in_and_out = *static_cast<std::string*>(text);
    in_and_out = run_demanglers(in_and_out, kOptions | DMGL_NO_RECURSE_LIMIT);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackForPrinting + symbol.size() * kStackPerCharacter);
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, work, &name) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) return {};
  pthread_join(thread, nullptr);
  return name;
}

// A compiler that is newer than libiberty writes what that cannot read, such as the constraints of
// C++20. They come after the function's name, or among template arguments, so the longest start of
// the symbol that can be read is nearly always the whole name. Empty if there is none.
std::string demangle_start(std::string symbol) {
  constexpr std::size_t kLongestStart = std::size_t{64} << 10;  // Bounds the time of each attempt.
  symbol.resize(std::min(symbol.size(), kLongestOnAnyStack));
  // Without DMGL_PARAMS, what follows the name is not read.
  const auto name_in = [](const std::string& start) {
    return run_demanglers<kLongestStart>(start, DMGL_ANSI);
  };
  if (const std::string name = name_in(symbol); !name.empty()) return name + "(...)";
  const char* end_of_name = symbol.starts_with("_ZN") ? "E" : "";
  // An I opens a list of template arguments.
  for (std::size_t at = 0; (at = symbol.rfind('I')) != std::string::npos;) {
    symbol.resize(at);
    if (const std::string name = name_in(symbol + end_of_name); !name.empty())
      return name + (name.ends_with('<') ? " <...>" : "<...>");
  }
  return {};
}

// The H of "_ZNH" says only that the first parameter is declared with `this`, as of C++23.
std::string without_explicit_object(std::string symbol) {
  const std::size_t name = symbol.find_first_not_of('Z', 1);
  if (name != std::string::npos && symbol.compare(name, 2, "NH") == 0) symbol.erase(name + 1, 1);
  return symbol;
}

// GCC moves a coroutine's body to a function whose parameter is a type named after the coroutine's
// own symbol: "work(work(int)::_Z4worki.Frame*)". Empty for any other function.
std::string_view coroutine_symbol(std::string_view name) {
  constexpr std::string_view kFrame = ".Frame*)";
  if (!name.ends_with(kFrame)) return {};
  name.remove_suffix(kFrame.size());
  return name.substr(name.find_last_of(":(") + 1);
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string mangled(without_clone_suffixes(symbol.substr(0, symbol.find('@'))));
  if (!mangled.starts_with("_Z") && !mangled.starts_with("_R")) return mangled;
  const std::string older = without_explicit_object(mangled);
  std::string name = demangle_any_length(older);
  if (name.empty() && older.starts_with("_Z")) name = demangle_start(older);
  if (name.empty()) return mangled;
  name.resize(std::min(name.size(), name.find(" [clone .")));
  if (const std::string_view own = coroutine_symbol(name); own.starts_with("_Z")) {
    if (std::string whole = demangle_any_length(std::string(own)); !whole.empty()) name = whole;
  }
  return abridged(std::move(name));
}

}  // namespace fiberscope
