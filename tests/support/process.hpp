// Runs programs as a user would, under a watchdog.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <iosfwd>
#include <string>
#include <vector>

namespace fiberscope::test {

using Words = std::vector<std::string>;

// Removed, with all in it, at the end of its scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

struct Result {
  int status = 0;  // 128 + n for signal n.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Result& result);

// It has a process group of its own, which is killed at the end of the scope.
class Process {
 public:
  // `environment` holds NAME=VALUE words to add.
  explicit Process(const Words& command, const Words& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // These two throw if the time runs out. The first returns all the output so far.
  std::string await_output(const std::string& text);
  Result wait(std::chrono::seconds limit = std::chrono::seconds(120));

 private:
  TempDir streams_;
  pid_t pid_ = 0;
};

Result run(const Words& command, const Words& environment = {});
// The path of a program or library in the build tree.
std::string built(const std::string& program);
std::string built_library(const std::string& file);
// Runs the command under test.
Result fiberscope(const Words& arguments, const Words& environment = {});

Words operator+(Words left, const Words& right);
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& contents);

}  // namespace fiberscope::test
