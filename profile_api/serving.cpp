#include "serving.hpp"

#include <utility>

#include "c_errors.hpp"
#include "signals/control_socket.hpp"

namespace fiberscope {
namespace {

constinit std::mutex mutex;
constinit ControlSocket* control_socket = nullptr;

}  // namespace

void start_serving() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(nullptr, nullptr, [] {
      new (&mutex) std::mutex;
      control_socket = nullptr;
    });
  });
  const std::lock_guard lock(mutex);
  if (control_socket == nullptr) control_socket = new ControlSocket;
}

void stop_serving() noexcept {
  const std::lock_guard lock(mutex);
  delete std::exchange(control_socket, nullptr);
}

}  // namespace fiberscope

fiberscope_status fiberscope_serve() {
  return fiberscope::guarded(FIBERSCOPE_FAILED, fiberscope::start_serving);
}
