// Text for people: numbers in readable units, and a stream that knows its terminal.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace fiberscope {

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view text);
// Also escapes whatever a terminal would act on. Every name from a recording goes through this.
std::string printable(std::string_view text);
// Cut to `columns` of a terminal, with an ellipsis.
std::string fit(std::string_view text, std::size_t columns);
// The columns that it takes in a terminal.
std::size_t count_characters(std::string_view text);
std::string_view base_name(std::string_view path);

// Puts a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special);
std::string to_hex(std::string_view bytes);
std::string format_duration(std::uint64_t ns);
std::string format_bytes(std::uint64_t bytes);
std::string format_count(std::uint64_t count);
// "1 task", "2 tasks".
std::string format_count(std::uint64_t count, std::string_view noun);
// Rounded to a whole count.
std::string format_estimate(double count);
// Six digits, or all those of a whole number.
std::string format_number(double number);
std::string format_share(std::uint64_t part, std::uint64_t whole);

enum class Style : std::uint8_t { kHeading, kFaint, kWarning, kBad, kGood };

// Buffered. Its members throw UserError when the stream fails.
class Output {
 public:
  explicit Output(std::FILE* stream);

  template <typename... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(fmt::appender(buffer_), format, std::forward<Arguments>(arguments)...);
    drain_if_full();
  }
  void write(std::string_view text) {
    buffer_.append(text);
    drain_if_full();
  }
  void finish();
  // Returns what `print` writes to this output, in place of writing it.
  std::string captured(const std::function<void()>& print);
  // Called once, just before anything reaches the stream.
  void before_writing(std::function<void()> call) { before_writing_ = std::move(call); }

  [[nodiscard]] bool is_terminal() const;
  // Unchanged unless the stream is a terminal and NO_COLOR is unset.
  [[nodiscard]] std::string styled(Style style, std::string_view text) const;
  // The terminal's width less `used`; without limit for a file or a pipe.
  [[nodiscard]] std::size_t room_after(std::size_t used) const;

 private:
  void drain_if_full() {
    if (buffer_.size() >= 65536 && !is_capturing_) drain();
  }
  void drain();

  std::FILE* stream_;
  fmt::memory_buffer buffer_;
  std::function<void()> before_writing_;
  std::size_t columns_ = 0;
  bool colour_ = false;
  bool is_capturing_ = false;
};

// What `write` prints. Throws what it throws.
std::string printed_by(const std::function<void(Output&)>& write);

}  // namespace fiberscope
