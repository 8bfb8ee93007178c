#include "analysis/names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>

#include "analysis/text.hpp"

namespace fiberscope {
namespace {

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The length of the operator's sign that `text` begins with, if its brackets would mislead.
std::size_t operator_sign(std::string_view text) {
  for (const std::string_view sign :
       {"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (text.starts_with(sign)) return sign.size();
  }
  return 0;
}

bool follows_operator(std::string_view before) {
  constexpr std::string_view kWord = "operator";
  return before.ends_with(kWord) &&
         (before.size() == kWord.size() || !is_word(before[before.size() - kWord.size() - 1]));
}

// The index just past the bracket that closes the one at `at`; npos if none does.
std::size_t past_group(std::string_view text, std::size_t at) {
  std::string open;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    const std::size_t sign =
        follows_operator(text.substr(0, at)) ? operator_sign(text.substr(at)) : 0;
    // Inside parentheses, an angle bracket may be a comparison.
    const bool angles_count = open.empty() || open.back() != '(';
    if (sign != 0) {
      at += sign - 1;
    } else if (c == ' ' && (text.substr(at, 4) == " -> " || text.substr(at, 4) == " .> ")) {
      at += 2;  // Rust's arrow in a function's type. Its older symbols spell it with a dot.
    } else if (c == '(' || c == '[' || c == '{' || (c == '<' && angles_count)) {
      open += c;
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && angles_count)) {
      open.pop_back();
      if (open.empty()) return at + 1;
    }
  }
  return std::string_view::npos;
}

std::size_t past_qualifiers(std::string_view text, std::size_t at) {
  for (const std::string_view word : {" const", " volatile", " &&", " &"}) {
    if (text.substr(at).starts_with(word)) at += word.size();
  }
  return at;
}

// "{lambda(int)#2}" keeps its number, which tells it from the other lambdas of its function.
std::string unnamed_type(std::string_view braces) {
  const std::size_t number = braces.rfind('#');
  if (!braces.starts_with("{lambda") || number == std::string_view::npos)
    return std::string(braces);
  return "{lambda" + std::string(braces.substr(number));
}

// The index of `word` outside all brackets; npos if it is not there.
std::size_t find_outside_groups(std::string_view text, std::string_view word) {
  std::size_t at = 0;
  while (at < text.size() && !text.substr(at).starts_with(word)) {
    at = std::string_view("(<[{").find(text[at]) != std::string_view::npos ? past_group(text, at)
                                                                           : at + 1;
  }
  return at < text.size() ? at : std::string_view::npos;
}

// Only by what the name of a C++ function cannot have. The rules for C++ serve for the others.
bool is_rust(std::string_view name) {
  constexpr auto kNone = std::string_view::npos;
  const auto has = [&](std::string_view mark) {
    return name.find(mark) != kNone && find_outside_groups(name, mark) != kNone;
  };
  // GCC's debug information calls a lambda's type "main()::<lambda()>".
  return (name.starts_with('<') || has("::<") || has("::{{") || has("::{closure") ||
          has("::{shim")) &&
         name.find("<lambda") == kNone;
}

// "<Order<T> as Job>::run::<U>" and "jobs::<impl Job for Order<T>>::run" become "Order::run".
std::string short_rust_name(std::string_view name, int depth = 0) {
  constexpr int kDeepestType = 16;  // Bounds the recursion.
  std::string out;
  for (std::size_t at = 0; at < name.size();) {
    if (name[at] != '<') {
      out += name[at++];
      continue;
    }
    const std::size_t end = past_group(name, at);
    if (end == std::string_view::npos || depth == kDeepestType) return std::string(name);
    std::string_view inside = name.substr(at + 1, end - at - 2);
    if (inside.starts_with("impl ")) {
      const std::size_t word = find_outside_groups(inside, " for ");
      // " for " is as long as "impl ".
      inside.remove_prefix((word != std::string_view::npos ? word : 0) + 5);
      out = short_rust_name(inside, depth + 1);
    } else if (at == 0) {
      out = short_rust_name(inside.substr(0, find_outside_groups(inside, " as ")), depth + 1);
    } else if (out.ends_with("::")) {
      out.resize(out.size() - 2);
    }
    at = end;
  }
  return out.empty() ? std::string(name) : out;
}

}  // namespace

std::string abridged(std::string demangled) {
  constexpr std::size_t kLongestName = 16000;  // A recording cuts a text at 16,384 bytes.
  for (std::size_t longest_group = kLongestName / 2;
       demangled.size() > kLongestName && longest_group > 32; longest_group /= 4) {
    const std::string_view name = demangled;
    std::string out;
    for (std::size_t at = 0; at < name.size();) {
      const std::size_t sign =
          follows_operator(name.substr(0, at)) ? operator_sign(name.substr(at)) : 0;
      const bool opens = sign == 0 && (name[at] == '<' || name[at] == '(');
      const std::size_t end = opens ? past_group(name, at) : at + std::max<std::size_t>(sign, 1);
      if (end == std::string_view::npos) return demangled;
      if (end - at <= longest_group) {
        out += name.substr(at, end - at);
      } else {
        // The type that a method of Rust belongs to is part of its short name.
        out += name[at] + (at == 0 ? short_rust_name(name.substr(0, end)) : "...") + name[end - 1];
      }
      at = end;
    }
    demangled = std::move(out);
  }
  return demangled;
}

std::string address_name(std::string_view module, std::uint64_t address) {
  return fmt::format("{}{}{:#x}", base_name(module), module.empty() ? "" : "+", address);
}

bool is_address_name(std::string_view name, std::string_view module) {
  const std::string_view file = base_name(module);
  return name.starts_with(file) &&
         name.substr(file.size()).starts_with(module.empty() ? "0x" : "+0x");
}

std::string short_name(std::string_view demangled) {
  if (is_rust(demangled)) return short_rust_name(demangled);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (demangled.starts_with('[') || demangled.find_first_of("(<[") == std::string_view::npos) {
    return std::string(demangled);
  }
  std::string out;
  bool in_operator = false;  // Its name may have spaces: "operator new", "operator unsigned int".
  for (std::size_t at = 0; at < demangled.size();) {
    const std::string_view rest = demangled.substr(at);
    const bool names_operator = follows_operator(demangled.substr(0, at)) && !is_word(rest[0]);
    in_operator |= names_operator;
    if (const std::size_t sign = names_operator ? operator_sign(rest) : 0) {
      out += rest.substr(0, sign);
      at += sign + (rest.substr(sign).starts_with(" <") ? 1 : 0);
    } else if (rest.starts_with(kAnonymous)) {
      at += kAnonymous.size();
    } else if (rest.starts_with("[]")) {
      out += "[]";
      at += 2;
    } else if (std::string_view("(<[{").find(rest[0]) != std::string_view::npos) {
      const std::size_t end = past_group(demangled, at);
      if (end == std::string_view::npos) return std::string(demangled);
      if (rest[0] == '{') out += unnamed_type(rest.substr(0, end - at));
      at = rest[0] == '(' ? past_qualifiers(demangled, end) : end;
      in_operator &= rest[0] != '(';
    } else {
      // What came before a space was the return type.
      rest[0] == ' ' && !in_operator ? out.clear() : out.push_back(rest[0]);
      ++at;
    }
  }
  constexpr std::string_view kCall = "}::operator()";
  for (std::size_t at = 0; (at = out.find(kCall, at)) != std::string::npos;) {
    out.replace(at, kCall.size(), "}");
  }
  return out.empty() ? std::string(demangled) : out;
}

bool FunctionPattern::occurs_in(const std::string& name) const {
  return name.find(text_) != std::string::npos ||
         fnmatch(("*" + text_ + "*").c_str(), name.c_str(), 0) == 0;
}

bool FunctionPattern::matches(const std::string& name, bool verbatim) const {
  if (verbatim) return occurs_in(name);
  // Otherwise a function would match wherever it is some template's argument.
  const bool wants_full_name = text_.find_first_of("(<") != std::string::npos;
  return occurs_in(short_name(name)) || (wants_full_name && occurs_in(name));
}

bool FunctionPattern::is_name_of(const std::string& name, bool verbatim) const {
  const std::string brief = verbatim ? name : short_name(name);
  return name == text_ || brief == text_ || brief.ends_with("::" + text_);
}

}  // namespace fiberscope
