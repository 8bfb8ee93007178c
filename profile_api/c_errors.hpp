// Turns exceptions into the C API's status and message.
#pragma once

#include <exception>

#include "fiberscope/session.h"
#include "recording/events.hpp"

namespace fiberscope {

class BusyError : public UserError {
 public:
  using UserError::UserError;
};

fiberscope_status fail(fiberscope_status status, const char* message) noexcept;

// `on_user_error` is what a UserError means in this call.
template <typename Work>
fiberscope_status guarded(fiberscope_status on_user_error, Work work) noexcept {
  try {
    work();
    return FIBERSCOPE_OK;
  } catch (const BusyError& error) {
    return fail(FIBERSCOPE_BUSY, error.what());
  } catch (const UserError& error) {
    return fail(on_user_error, error.what());
  } catch (const std::exception& error) {
    return fail(FIBERSCOPE_FAILED, error.what());
  }
}

inline fiberscope_status null_argument() noexcept {
  return fail(FIBERSCOPE_INVALID, "an argument is NULL");
}

}  // namespace fiberscope
