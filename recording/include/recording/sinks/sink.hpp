// Where a recording's bytes go. Used by one thread at a time.
#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

namespace fiberscope {

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // All of it or none of it. Returns zero or an errno value.
  virtual int append(std::string_view bytes) = 0;
  virtual void overwrite_start(std::string_view bytes) = 0;
  // Called by the thread that wrote, whose descriptors may be its own.
  virtual void finish() {}
  [[nodiscard]] virtual std::size_t memory_bytes() const { return 0; }
  // The recording so far. Throws UserError.
  [[nodiscard]] virtual std::string contents() const = 0;

  // A sink that evicts old data never fills up, and takes the recording in segments. A segment
  // refers to no stack, task, wait or label set that an earlier one described.
  enum class Cut : std::uint8_t { kNone, kSegment, kFile };
  [[nodiscard]] virtual bool evicts_old_data() const { return false; }
  // What should end now, given that so many bytes are about to come.
  [[nodiscard]] virtual Cut due_cut(std::size_t /*unflushed*/) const { return Cut::kNone; }
  virtual void cut(Cut /*due*/) {}
};

class MemorySink final : public Sink {
 public:
  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override;
  [[nodiscard]] std::size_t memory_bytes() const override { return size_; }
  [[nodiscard]] std::string contents() const override;

 private:
  // One string would copy itself as it grew, and hold up the listener for as long.
  std::vector<std::string> pieces_;
  std::size_t size_ = 0;
};

// Makes the file at its first append, and holds a shared lock on it for as long as it is open. A
// file that is in the way is renamed, never overwritten.
class FileSink final : public Sink {
 public:
  explicit FileSink(std::string path) : path_(std::move(path)) {}

  int append(std::string_view bytes) override;
  void overwrite_start(std::string_view bytes) override;
  void finish() override;
  [[nodiscard]] std::string contents() const override;

  // These two are for a sink that goes on without the file. A failure is noted in the file's copy
  // of `header`, and then nothing more is appended until a replacement succeeds.
  void append_or_give_up(std::string_view bytes, std::string_view header);
  // Goes on with a file of these bytes, which takes this one's place in one step.
  void replace_or_give_up(std::string_view bytes, std::string_view header);
  [[nodiscard]] bool has_given_up() const { return given_up_; }
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(size_); }

 private:
  int create();
  int replace(std::string_view bytes);
  void note_outcome(int error, std::string_view header);
  [[nodiscard]] bool still_ours() const;

  std::string path_;
  int descriptor_ = -1;
  struct stat identity_ {};
  off_t size_ = 0;
  bool given_up_ = false;
};

// Replaces the file in one step, so that a failure leaves what was there. Throws UserError.
void replace_file(const std::string& path, std::string_view bytes);

// Returns zero or an errno value.
int write_at(int descriptor, std::string_view bytes, off_t offset);

}  // namespace fiberscope
