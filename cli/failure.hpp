// An error that decides the command's exit status.
#pragma once

#include <system_error>

#include "recording/events.hpp"

namespace fiberscope {

class Failure : public UserError {
 public:
  // The last two are what a shell returns when it cannot run or cannot find a program.
  enum Status { kGeneral = 1, kUsage = 2, kCannotRun = 126, kNotFound = 127 };

  Failure(Status status, const std::string& message) : UserError(message), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

inline std::string errno_text(int error = errno) { return std::generic_category().message(error); }

}  // namespace fiberscope
