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

// Whether a function, by its short name, only passes a call on or switches contexts.
bool is_plumbing(std::string_view short_name);

}  // namespace fiberscope
