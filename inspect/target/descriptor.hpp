// An open file, closed at the end of its scope.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <utility>

namespace fiberscope::inspect {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  explicit Descriptor(const std::string& path)
      : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  // It leads to the same file, whatever has become of that file's name.
  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }

  // Returns how many bytes it got.
  std::size_t read_at(std::uint64_t offset, void* out, std::size_t size) const {
    const ssize_t count = pread(number_, out, size, static_cast<off_t>(offset));
    return count < 0 ? 0 : static_cast<std::size_t>(count);
  }

 private:
  int number_ = -1;
};

}  // namespace fiberscope::inspect
