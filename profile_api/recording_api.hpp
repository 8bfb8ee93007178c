#pragma once

#include <mutex>

#include "fiberscope/session.h"
#include "recording/profile.hpp"

struct fiberscope_recording {
  std::string bytes;

  // Decoded on first use: a recording that is only saved never is.
  [[nodiscard]] const fiberscope::Profile& profile() const;

  mutable std::mutex mutex;
  mutable std::optional<fiberscope::Profile> decoded;
};
