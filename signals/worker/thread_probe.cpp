#include "signals/worker/thread_probe.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <string_view>
#include <utility>

namespace fiberscope {
namespace {

// Leaves most of a default descriptor limit for the files that are opened and closed at once.
constexpr int kHighestKeptDescriptor = 256;

std::uint64_t leading_hex(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

std::uint64_t take_last_word(std::string_view& text) {
  const std::size_t space = text.rfind(' ');
  const std::uint64_t value = leading_hex(text.substr(space + 1));
  text = text.substr(0, space);
  return value;
}

// What follows a label at the start of a line of a status file.
std::string_view status_field(std::string_view status, std::string_view label) {
  const std::size_t start = status.find(label);
  return start == std::string_view::npos ? std::string_view{} : status.substr(start + label.size());
}

}  // namespace

std::optional<std::uint64_t> read_cpu_ns(clockid_t clock) noexcept {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

ThreadProbe::~ThreadProbe() {
  if (syscall_file_ >= 0) close(syscall_file_);
}

std::string read_small_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::array<char, 4096> text;
  const ssize_t size = pread(descriptor, text.data(), text.size(), 0);
  close(descriptor);
  return {text.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
}

std::string ThreadProbe::path_of(const char* name) const {
  return "/proc/self/task/" + std::to_string(tid_) + "/" + name;
}

std::optional<ThreadProbe::Blocked> ThreadProbe::blocked() {
  // "running", or the call's number and arguments followed by the stack pointer and the pc.
  if (syscall_file_ < 0) syscall_file_ = open(path_of("syscall").c_str(), O_RDONLY | O_CLOEXEC);
  std::array<char, 256> text;
  const ssize_t size = pread(syscall_file_, text.data(), text.size(), 0);
  if (syscall_file_ >= 0 && (!keep_descriptor_ || syscall_file_ > kHighestKeptDescriptor)) {
    close(std::exchange(syscall_file_, -1));
  }
  if (size <= 0) {
    const std::string status = read_small_file(path_of("status"));
    const bool asleep = status_field(status, "\nState:\t").find_first_of("SD") == 0;
    return asleep ? std::optional(Blocked{}) : std::nullopt;
  }
  std::string_view line(text.data(), static_cast<std::size_t>(size));
  if (line.starts_with("running")) return std::nullopt;
  Blocked blocked;
  blocked.pc = take_last_word(line);
  blocked.sp = take_last_word(line);
  return blocked;
}

ThreadProbe::SignalState ThreadProbe::signal_state(int signal) const {
  const std::string status = read_small_file(path_of("status"));
  if (status.empty()) return {};
  const auto has_signal = [&](std::string_view label) {
    return (leading_hex(status_field(status, label)) >> (signal - 1) & 1U) != 0;
  };
  return {has_signal("\nSigPnd:\t"), has_signal("\nSigBlk:\t")};
}

std::optional<std::string> ThreadProbe::name() const {
  std::string name = read_small_file(path_of("comm"));
  if (name.empty()) return std::nullopt;
  name.pop_back();
  return name;
}

}  // namespace fiberscope
