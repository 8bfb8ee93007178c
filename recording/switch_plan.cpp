#include "recording/switch_plan.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>

namespace fiberscope::finder {

sockaddr_un Contact::address() const {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("fiberscope-finder-" + std::to_string(socket)).copy(address.sun_path + 1, 64);
  return address;
}

std::string Contact::encode() const {
  std::string text;
  for (const std::uint64_t number :
       {socket, key, user, seccomp_filters, static_cast<std::uint64_t>(may_patch)}) {
    text += std::to_string(number) + '\n';
  }
  for (const std::string& name : named) text += name + '\n';
  return text;
}

std::optional<Contact> Contact::decode(std::string_view text) {
  std::vector<std::string> lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    lines.emplace_back(text.substr(0, end));
  }
  std::array<std::uint64_t, 5> numbers{};
  if (lines.size() < numbers.size()) return std::nullopt;
  auto line = lines.begin();
  for (std::uint64_t& number : numbers) {
    if (std::from_chars(line->data(), line->data() + line->size(), number).ec != std::errc()) {
      return std::nullopt;
    }
    ++line;
  }
  return Contact{numbers[0], numbers[1],      numbers[2],
                 numbers[3], numbers[4] != 0, {line, lines.end()}};
}

std::uint64_t seccomp_filters() {
  // Only calls that the loader has just made itself.
  const long file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::string status(1 << 14, '\0');
  syscall(SYS_read, file, status.data(), status.size() - 1);
  syscall(SYS_close, file);
  // Before Linux 5.9 there is only the mode, which is not zero if there is any filter.
  for (const std::string_view label : {"\nSeccomp_filters:", "\nSeccomp:"}) {
    const std::size_t at = status.find(label);
    if (at != std::string::npos) return std::strtoull(&status[at + label.size()], nullptr, 10);
  }
  return 0;
}

}  // namespace fiberscope::finder
