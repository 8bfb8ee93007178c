#include "output_claim.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "../failure.hpp"

namespace fiberscope {

namespace fs = std::filesystem;

bool is_being_written(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  const bool locked = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(descriptor);
  return locked;
}

OutputClaim::OutputClaim(std::string given) : given_(std::move(given)) {
  if (given_.empty() || given_ == "-")
    throw Failure(Failure::kUsage, "-o needs the name of a file");
  std::error_code error;
  const fs::file_status status = fs::status(given_, error);
  if (is_directory(status)) refuse("it is a directory");
  if (exists(status) && !is_regular_file(status)) refuse("it is not a regular file");
  if (exists(status) && access(given_.c_str(), W_OK) != 0) refuse(errno_text());
  path_ = fs::weakly_canonical(fs::absolute(given_), error);
  if (error) refuse(error.message());
  take_lock();
  try {
    make_room();
  } catch (const UserError&) {
    release();
    throw;
  }
}

void OutputClaim::refuse(const std::string& why) const {
  throw UserError("cannot write " + given_ + ": " + why);
}

void OutputClaim::take_lock() {
  const std::string name = path_ + ".lock";
  // Its last holder removes the file, and may do so between the open and the lock.
  for (struct stat held{}; held.st_nlink == 0; fstat(lock_, &held)) {
    if (lock_ >= 0) close(lock_);
    lock_ = open(name.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0666);
    if (lock_ < 0) refuse(errno_text());
    if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(lock_);
      refuse("another session is recording into it");
    }
  }
}

void OutputClaim::release() noexcept {
  // One with something in it is the user's own.
  struct stat held {};
  if (fstat(lock_, &held) == 0 && held.st_size == 0) unlink((path_ + ".lock").c_str());
  close(lock_);
}

void OutputClaim::make_room() {
  if (is_being_written(path_)) refuse("another session is recording into it");

  // A byte is written too, to find a full disk before the program starts.
  const std::string probe = path_ + ".tmp" + std::to_string(getpid());
  const int descriptor = open(probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) refuse(errno_text());
  const int write_error = write(descriptor, "", 1) == 1 ? 0 : errno;
  close(descriptor);
  unlink(probe.c_str());
  if (write_error != 0) refuse(errno_text(write_error));

  std::error_code error;
  if (!fs::exists(path_, error)) return;
  if (fs::is_empty(path_, error)) {
    fs::remove(path_, error);
  } else {
    fs::rename(path_, path_ + ".old", error);
    moved_aside_ = !error;
  }
  if (error) refuse("the existing file cannot be moved aside: " + error.message());
}

OutputClaim::~OutputClaim() {
  if (moved_aside_) std::ignore = std::rename((path_ + ".old").c_str(), path_.c_str());
  release();
}

std::string OutputClaim::shown(const std::string& file) const {
  std::error_code ignored;
  if (file != path_ && fs::is_symlink(given_, ignored)) return file;
  return given_ + file.substr(path_.size());
}

}  // namespace fiberscope
