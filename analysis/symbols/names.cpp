#include "analysis/names.hpp"

#include <cxxabi.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>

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

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('@')));
  for (const std::string_view suffix :
       {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"}) {
    name.resize(std::min(name.size(), name.find(suffix)));
  }
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

std::string short_name(std::string_view demangled) {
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
