// Says what the command is busy with, on one line of standard error that is wiped afterwards.
// It is silent unless that is a terminal and the work has taken half a second.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace fiberscope {

class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { end(); }

  void begin(const std::string& step);
  [[nodiscard]] std::string step();
  // The line is gone when this returns.
  void end();

 private:
  void show_until_ended();

  std::mutex mutex_;
  std::condition_variable ending_;
  std::string step_;
  bool ended_ = false;
  std::thread thread_;
};

}  // namespace fiberscope
