// The names of functions, in full and for reading.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fiberscope {

// For C++, and Rust in both of its manglings. Also drops what the compiler and linker append, such
// as ".cold" and "@GLIBC_2.17", so that the parts of one function, or of one coroutine, share one
// name. The result is abridged().
std::string demangle(std::string_view symbol);
// Whether demangle() could not read the symbol, or stopped at a list of template arguments. That
// may have been its class's, so debug information knows better.
inline bool may_lack_own_name(std::string_view demangled) {
  return demangled.starts_with("_Z") || demangled.ends_with("<...>");
}

// Unchanged unless it is too long for a recording. Its longest lists of arguments then read "<...>"
// and "(...)", which leaves its short name as it was.
std::string abridged(std::string demangled);

// Without return type, template arguments and parameters: "std::vector::push_back". A method in
// Rust goes by its type, without the trait.
std::string short_name(std::string_view demangled);

// "libfoo.so+0x1f40", for code without a symbol. `module` is a path, which may be empty.
std::string address_name(std::string_view module, std::uint64_t address);
bool is_address_name(std::string_view name, std::string_view module);

// A piece of a function's short name, in which the shell's wildcards work. One with a parenthesis
// or an angle bracket is looked for in the full name too.
class FunctionPattern {
 public:
  explicit FunctionPattern(std::string text) : text_(std::move(text)) {}

  // A verbatim name is no C++ name, and has no short form.
  [[nodiscard]] bool matches(const std::string& name, bool verbatim) const;
  // Whether it is all of the name, apart from namespaces and classes in front.
  [[nodiscard]] bool is_name_of(const std::string& name, bool verbatim) const;

 private:
  [[nodiscard]] bool occurs_in(const std::string& name) const;

  std::string text_;
};

}  // namespace fiberscope
