// What this folder's tests share.
#pragma once

#include <thread>

#include "outside/outside.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {

// "file.cpp:12", for the line of one of this folder's programs that has "The line of WHAT".
inline std::string line_of(const std::string& file, const std::string& what) {
  const std::string source = read_file(SOURCES_DIR "/" + file);
  const std::string before = source.substr(0, source.find("// The line of " + what));
  EXPECT_LT(before.size(), source.size()) << what;
  return file + ":" + std::to_string(std::ranges::count(before, '\n') + 1);
}

// A recording of a program that has run to its end.
class Recording {
 public:
  Recording(const Words& flags, const Words& program) {
    const Result result = fiberscope(Words{"record", "-o", path} + flags + Words{"--"} + program);
    EXPECT_EQ(result.status, 0) << result;
  }

  [[nodiscard]] std::string text(const Words& command) const {
    const Result result = fiberscope(command + Words{path});
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  const TempDir folder;
  const std::string path = folder / "a recording.fscope";
};

// A program that never ends, under `record --all-tasks`. It has run for that long.
class EndlessRun {
 public:
  EndlessRun(const Words& program, std::chrono::milliseconds time)
      : subject_(Words{built("fiberscope"), "record", "--all-tasks", "-o", folder_ / "a", "--"} +
                 program) {
    std::this_thread::sleep_for(time);
  }

  [[nodiscard]] std::string pid() const { return subject_.pid(); }
  // Returns the path of the recording.
  std::string end_with(int signal) {
    subject_.signal(signal);
    subject_.kernel_core();
    return folder_ / "a";
  }

 private:
  const TempDir folder_;
  Subject subject_;
};

inline std::string first_screen(const std::string& text) {
  constexpr int kLines = 24;
  std::istringstream lines(text);
  std::string screen;
  std::string line;
  for (int count = 0; count < kLines && std::getline(lines, line); ++count) screen += line + "\n";
  return screen;
}

}  // namespace fiberscope::test
