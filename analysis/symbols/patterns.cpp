#include "analysis/patterns.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <deque>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

#include "recording/events.hpp"

namespace fiberscope {
namespace {

constexpr std::string_view kBuiltInPatterns =
#include "built_in_patterns.inc"
    ;

class Glob {
 public:
  explicit Glob(std::string_view text) : text_(text) {
    // Its longest run of plain characters turns most names away at a fraction of the cost.
    for (text = text.substr(0, text.find_first_of("[\\")); !text.empty();) {
      const std::string_view run = text.substr(0, text.find_first_of("*?"));
      if (run.size() > run_.size()) run_ = run;
      text.remove_prefix(std::min(run.size() + 1, text.size()));
    }
  }
  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] bool matches(const std::string& name) const {
    return name.find(run_) != std::string::npos && fnmatch(text_.c_str(), name.c_str(), 0) == 0;
  }

 private:
  std::string text_;
  std::string run_;
};

struct Pattern {
  Glob module;  // Empty for any.
  Glob name;    // Of a function, or of a source file.
  bool is_of_source = false;
  Traits says;
};

class Patterns {
 public:
  Patterns() { read(std::string(kBuiltInPatterns), "the built-in patterns"); }

  void read(const std::string& text, const std::string& origin) {
    std::vector<Pattern> added;
    Traits section{Role::kPlumbing};
    std::istringstream lines(text);
    std::size_t number = 0;
    for (std::string whole;
         std::getline(lines, whole, text.find('\n') == std::string::npos ? '\r' : '\n');) {
      const std::string where = fmt::format("{}, line {}", origin, ++number);
      const std::string_view line = without_comment(whole);
      if (line.empty()) continue;
      if (line.starts_with('[') && line.ends_with(']') && !line.starts_with("[[")) {
        section = section_called(trimmed(line.substr(1, line.size() - 2)), where);
        continue;
      }
      const std::size_t mark =
          line.find("operator") == std::string_view::npos ? line.find('!') : std::string_view::npos;
      added.push_back({Glob(mark == std::string_view::npos ? "" : line.substr(0, mark)),
                       Glob(line.substr(mark + 1)), line.starts_with('/'), section});
    }
    all_.insert(all_.begin(), added.begin(), added.end());
    by_name_.clear();
    by_place_.clear();
    for (std::uint32_t rank = 0; rank < all_.size(); ++rank) {
      Pattern& pattern = all_[rank];
      if (pattern.says.role != Role::kPlain) pattern.says.role_rank = rank;
      (pattern.module.empty() && !pattern.is_of_source ? by_name_ : by_place_).push_back(&pattern);
    }
  }

  [[nodiscard]] const std::vector<const Pattern*>& by_name() const { return by_name_; }
  [[nodiscard]] const std::vector<const Pattern*>& by_place() const { return by_place_; }

 private:
  static std::string_view trimmed(std::string_view text) {
    constexpr std::string_view kSpace = " \t\r";
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    return text.substr(0, text.find_last_not_of(kSpace) + 1);
  }

  // A lambda's name has a # too, but no space before it.
  static std::string_view without_comment(std::string_view line) {
    line = trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    return line.starts_with('#') ? "" : line;
  }

  Traits section_called(std::string_view given, const std::string& where) {
    static const std::map<std::string_view, Traits> kSections = {
        {"plumbing", {Role::kPlumbing}},
        {"scheduler", {Role::kScheduler}},
        {"internal", {Role::kInternal}},
        {"helper", {Role::kHelper}},
        {"startup", {Role::kStartup}},
        {"library", {Role::kLibrary}},
        {"for caller", {.for_caller = true}},
        {"steals work", {.steals_work = true}},
        {"scheduler task", {.is_scheduler_task = true}}};
    std::string name(given);
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (const auto known = kSections.find(name); known != kSections.end()) return known->second;
    if (name.starts_with("wait "))
      return {.wait_reason = &reasons_.emplace_back(trimmed(given.substr(5)))};
    throw UserError(fmt::format(
        "{}: [{}] is not a section. There are [plumbing], [scheduler], [library] and [wait REASON]",
        where, given));
  }

  std::deque<Pattern> all_;
  std::deque<std::string> reasons_;
  std::vector<const Pattern*> by_name_;
  std::vector<const Pattern*> by_place_;
};

Patterns& patterns() {
  static Patterns all;
  return all;
}

void add_to(Traits& traits, const Traits& more) {
  if (more.role_rank < traits.role_rank) {
    traits.role = more.role;
    traits.role_rank = more.role_rank;
  }
  traits.for_caller |= more.for_caller;
  traits.steals_work |= more.steals_work;
  traits.is_scheduler_task |= more.is_scheduler_task;
  if (traits.wait_reason == nullptr) traits.wait_reason = more.wait_reason;
}

}  // namespace

Traits traits_of(const std::string& short_name) {
  Traits traits;
  for (const Pattern* pattern : patterns().by_name()) {
    if (pattern->name.matches(short_name)) add_to(traits, pattern->says);
  }
  return traits;
}

Traits traits_at(Traits by_name, const std::string& short_name, std::string_view module,
                 const std::string& source) {
  const std::string file(module);
  for (const Pattern* pattern : patterns().by_place()) {
    if (pattern->is_of_source
            ? pattern->name.matches(source)
            : pattern->module.matches(file) && pattern->name.matches(short_name)) {
      add_to(by_name, pattern->says);
    }
  }
  return by_name;
}

void add_patterns(const std::string& path) {
  constexpr std::size_t kLargestFile = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  text.resize(static_cast<std::size_t>(file.read(text.data(), std::ssize(text)).gcount()));
  if (!file.is_open() || file.bad()) {
    throw UserError(path + ": " + std::generic_category().message(errno));
  }
  if (text.size() > kLargestFile) throw UserError(path + " is over 1 MiB, too large for patterns");
  if (text.find('\0') != std::string::npos) {
    throw UserError(path + " is not UTF-8 text. If it is UTF-16, save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  patterns().read(text, path);
}

}  // namespace fiberscope
