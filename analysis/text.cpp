#include "analysis/text.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cwchar>
#include <memory>
#include <system_error>
#include <utility>

#include "base/utf8.hpp"
#include "recording/events.hpp"

namespace fiberscope {
namespace {

struct Character {
  std::size_t size = 0;  // Zero if malformed.
  char32_t code = 0;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {1, lead};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return {};
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!is_continuation(byte)) return {};
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool valid = code >= kLeast[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? Character{size, code} : Character{};
}

// Control characters, line separators, and the marks that reorder the text around them.
bool acts_on_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string clean(std::string_view text, bool escape) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [size, code] = first_character(text);
    const auto number = static_cast<std::uint32_t>(code);
    if (size == 0) {
      out += "\xef\xbf\xbd";
    } else if (escape && acts_on_terminal(code)) {
      out += number < 0x100 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
    } else {
      out += text.substr(0, size);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return out;
}

// Takes the first character off `text`, and gives its width. The process's own locale is not used:
// it may be that of a program that links the report library.
std::size_t take_character(std::string_view& text) {
  const auto [size, code] = first_character(text);
  text.remove_prefix(std::max<std::size_t>(size, 1));
  if (size <= 1) return 1;
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUtf8);
  const int width = wcwidth(static_cast<wchar_t>(code));
  uselocale(before);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
}

std::string three_digits(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
}

[[noreturn]] void fail_to_write() {
  throw UserError("cannot write the output: " + std::generic_category().message(errno));
}

}  // namespace

std::string valid_utf8(std::string_view text) { return clean(text, false); }
std::string printable(std::string_view text) { return clean(text, true); }

std::size_t count_characters(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) columns += take_character(text);
  return columns;
}

std::string fit(std::string_view text, std::size_t columns) {
  if (text.size() <= columns || count_characters(text) <= columns) return std::string(text);
  std::size_t end = 0;
  std::size_t used = 0;
  for (std::string_view rest = text; (used += take_character(rest)) < columns;) {
    end = text.size() - rest.size();
  }
  return std::string(text.substr(0, end)) + "…";
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

std::string format_duration(std::uint64_t ns) {
  const auto value = static_cast<double>(ns);
  if (ns == 0) return "0";
  if (value < 999.5) return fmt::format("{} ns", ns);
  if (value < 999.5e3) return three_digits(value / 1e3, "us");
  if (value < 999.5e6) return three_digits(value / 1e6, "ms");
  return three_digits(value / 1e9, "s");
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB"}) {
    if (value < 1024) return three_digits(value, unit);
    value /= 1024;
  }
  return three_digits(value, "GiB");
}

std::string format_count(std::uint64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_estimate(double count) {
  return format_count(static_cast<std::uint64_t>(std::llround(std::min(count, 9e18))));
}

std::string format_number(double number) {
  const bool in_full = std::abs(number) >= 1e5 && std::abs(number) < 1e16;
  return in_full ? fmt::format("{:.0f}", number) : fmt::format("{:g}", number);
}

std::string format_share(std::uint64_t part, std::uint64_t whole) {
  if (part == 0 || whole == 0) return "-";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent);
}

Output::Output(std::FILE* stream) : stream_(stream) {
  if (!is_terminal()) return;
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0) columns_ = size.ws_col;
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  colour_ = (refusal == nullptr || *refusal == 0) &&
            (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool Output::is_terminal() const { return isatty(fileno(stream_)) != 0; }

void Output::drain() {
  if (before_writing_) std::exchange(before_writing_, nullptr)();
  if (std::fwrite(buffer_.data(), 1, buffer_.size(), stream_) != buffer_.size()) fail_to_write();
  buffer_.clear();
}

void Output::finish() {
  drain();
  if (std::fflush(stream_) != 0) fail_to_write();
}

std::string Output::captured(const std::function<void()>& print) {
  const std::size_t start = buffer_.size();
  is_capturing_ = true;
  print();
  is_capturing_ = false;
  std::string text(buffer_.begin() + start, buffer_.end());
  buffer_.resize(start);
  return text;
}

std::string Output::styled(Style style, std::string_view text) const {
  constexpr std::array kCodes = {"1", "2", "33", "31", "32"};
  if (!colour_ || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(style)), text);
}

std::size_t Output::room_after(std::size_t used) const {
  // In a very narrow terminal a line wraps rather than cut a name to nothing.
  constexpr std::size_t kLeast = 12;
  return columns_ == 0 ? std::string::npos : std::max(columns_, used + kLeast) - used;
}

std::string printed_by(const std::function<void(Output&)>& write) {
  std::string text;
  const auto append = [](void* to, const char* bytes, std::size_t size) {
    static_cast<std::string*>(to)->append(bytes, size);
    return static_cast<ssize_t>(size);
  };
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(
      fopencookie(&text, "w", {.write = append}));
  if (stream == nullptr) throw std::bad_alloc();
  Output out(stream.get());
  write(out);
  out.finish();
  return text;
}

}  // namespace fiberscope
