// Makes room for a new recording without losing the one that is there.
#pragma once

#include <string>

namespace fiberscope {

class OutputClaim {
 public:
  // Moves an existing file to FILE.old. Throws UserError if the path cannot be written.
  explicit OutputClaim(std::string given);
  OutputClaim(const OutputClaim&) = delete;
  OutputClaim& operator=(const OutputClaim&) = delete;
  // Moves it back, unless keep() was called.
  ~OutputClaim();

  void keep() { moved_aside_ = false; }

  // Absolute, because the program may change directory.
  [[nodiscard]] const std::string& path() const { return path_; }
  // A path that begins with path(), in the user's own words.
  [[nodiscard]] std::string shown(const std::string& file) const;

 private:
  void take_lock();
  void make_room();
  void release() noexcept;
  [[noreturn]] void refuse(const std::string& why) const;

  std::string given_;
  std::string path_;
  bool moved_aside_ = false;
  // Of FILE.lock, which keeps out another command until the program makes the file.
  int lock_ = -1;
};

// Whether a live process holds the file open as its recording.
bool is_being_written(const std::string& path);

}  // namespace fiberscope
