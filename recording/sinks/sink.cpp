#include "recording/sinks/sink.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "recording/profile.hpp"

namespace fiberscope {

int write_at(int descriptor, std::string_view bytes, off_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written < 0 ? errno : EIO;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += written;
  }
  return 0;
}

int MemorySink::append(std::string_view bytes) {
  try {
    pieces_.emplace_back(bytes);
    size_ += bytes.size();
    return 0;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

void MemorySink::overwrite_start(std::string_view bytes) {
  if (!pieces_.empty()) pieces_.front().replace(0, bytes.size(), bytes);
}

std::string MemorySink::contents() const {
  std::string whole;
  whole.reserve(size_);
  for (const std::string& piece : pieces_) whole += piece;
  return whole;
}

std::string FileSink::contents() const { return read_recording_bytes(path_); }

void FileSink::finish() {
  if (still_ours()) close(descriptor_);
}

// Where the listener has no descriptor table of its own, the program may close the descriptor and
// be given its number for a file of its own.
bool FileSink::still_ours() const {
  struct stat now {};
  return descriptor_ >= 0 && fstat(descriptor_, &now) == 0 && now.st_dev == identity_.st_dev &&
         now.st_ino == identity_.st_ino;
}

int FileSink::create() {
  // The same process has been here if it called exec.
  if (access(path_.c_str(), F_OK) == 0) {
    std::string aside;
    int number = 0;
    do {
      aside = path_ + "." + std::to_string(getpid()) + "-" + std::to_string(++number);
    } while (access(aside.c_str(), F_OK) == 0);
    if (rename(path_.c_str(), aside.c_str()) != 0) return errno;
  }
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0 || fstat(descriptor_, &identity_) != 0) return errno;
  flock(descriptor_, LOCK_SH | LOCK_NB);
  return 0;
}

int FileSink::append(std::string_view bytes) {
  if (descriptor_ < 0) {
    if (const int error = create()) return error;
  } else if (!still_ours()) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (!still_ours()) return EBADF;
    flock(descriptor_, LOCK_SH | LOCK_NB);
  }
  const int error = write_at(descriptor_, bytes, size_);
  if (error == 0) size_ += static_cast<off_t>(bytes.size());
  // Should this fail too, the reader skips the torn chunk.
  if (error != 0) std::ignore = ftruncate(descriptor_, size_);
  return error;
}

void FileSink::overwrite_start(std::string_view bytes) {
  if (still_ours()) write_at(descriptor_, bytes, 0);
}

int FileSink::replace(std::string_view bytes) {
  if (descriptor_ < 0) return append(bytes);
  FileSink next(path_ + ".tmp" + std::to_string(gettid()));
  int error = next.append(bytes);
  if (error == 0 && rename(next.path_.c_str(), path_.c_str()) != 0) error = errno;
  if (error == 0) {
    std::swap(descriptor_, next.descriptor_);
    std::swap(identity_, next.identity_);
    size_ = next.size_;
  } else {
    unlink(next.path_.c_str());
  }
  next.finish();
  return error;
}

void FileSink::append_or_give_up(std::string_view bytes, std::string_view header) {
  if (!given_up_) note_outcome(append(bytes), header);
}

void FileSink::replace_or_give_up(std::string_view bytes, std::string_view header) {
  note_outcome(replace(bytes), header);
}

void FileSink::note_outcome(int error, std::string_view header) {
  given_up_ = error != 0;
  if (!given_up_) return;
  FileHeader changed = decode_header(header);
  changed.write_error = static_cast<std::uint32_t>(error);
  overwrite_start(encode_header(changed));
}

void replace_file(const std::string& path, std::string_view bytes) {
  const auto fail = [&](int error) {
    throw UserError("cannot write " + path + ": " + std::generic_category().message(error));
  };
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  if (is_directory(status)) fail(EISDIR);
  if (exists(status) && !is_regular_file(status)) {
    throw UserError("cannot write " + path + ": not a regular file");
  }
  // A symbolic link stays, and what it points to is replaced.
  const std::string target = exists(status) ? std::filesystem::canonical(path).string() : path;
  const std::string temporary = target + ".tmp" + std::to_string(gettid());
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail(errno);
  int error = write_at(descriptor, bytes, 0);
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(temporary.c_str());
  fail(error);
}

}  // namespace fiberscope
