#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "recording/profile.hpp"

namespace fiberscope {
namespace {

// The header is checked first, so that a huge or endless file that is no recording is not read.
std::string load_file(int descriptor) {
  std::string bytes;
  std::array<char, 65536> block;
  struct stat file {};
  fstat(descriptor, &file);
  for (bool checked = false;;) {
    const ssize_t count = ::read(descriptor, block.data(), block.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw UserError(std::generic_category().message(errno));
    bytes.append(block.data(), static_cast<std::size_t>(count));
    if (bytes.size() < kHeaderBytes || std::exchange(checked, true)) continue;
    decode_header(bytes);
    bytes.reserve(static_cast<std::size_t>(file.st_size));
  }
}

template <typename Read>
auto with_file(const std::string& path, Read read) {
  struct File {
    int descriptor;
    ~File() { close(descriptor); }
  };
  // Opening a FIFO would otherwise wait for a writer without end.
  const File file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  try {
    if (file.descriptor < 0) throw UserError(std::generic_category().message(errno));
    // A script may start its writer a moment later. One that has none by then reads as empty.
    constexpr int kMsForWriter = 3000;
    pollfd ready{file.descriptor, POLLIN, 0};
    poll(&ready, 1, kMsForWriter);
    fcntl(file.descriptor, F_SETFL, 0);
    return read(file.descriptor);
  } catch (const UserError& error) {
    throw UserError(path + ": " + error.what());
  }
}

}  // namespace

std::string read_recording_bytes(const std::string& path) { return with_file(path, load_file); }

Profile read_profile_file(const std::string& path) {
  return with_file(path, [](int descriptor) { return read_profile(load_file(descriptor)); });
}

}  // namespace fiberscope
