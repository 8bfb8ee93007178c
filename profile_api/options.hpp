// What the C API's options ask for.
#pragma once

#include "fiberscope/session.h"
#include "recording/settings.hpp"
#include "sample_callback.hpp"

namespace fiberscope {

struct SessionPlan {
  Settings settings;
  std::uint64_t alloc_interval = kUsualAllocInterval;  // For whenever that is switched on.
  std::string path;                                    // Absolute, or empty.
  SampleCallback::Function on_sample;
};

// Both take null, and throw UserError.
SessionPlan plan_of(const fiberscope_options* given);
ThreadMask mask_of(const char* text);

}  // namespace fiberscope
