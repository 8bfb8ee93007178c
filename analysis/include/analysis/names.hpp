// The names of functions, in full and for reading.
#pragma once

#include <string>
#include <string_view>

namespace fiberscope {

// Also drops what the compiler and linker append, such as ".cold" and "@GLIBC_2.17", so that the
// parts of one function share one name.
std::string demangle(std::string_view symbol);

// Without return type, template arguments and parameters: "std::vector::push_back".
std::string short_name(std::string_view demangled);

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
