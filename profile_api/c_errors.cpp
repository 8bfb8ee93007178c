#include "c_errors.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "scheduler_hooks/own_work.hpp"

namespace fiberscope {
namespace {

// Not thread_local: all of this library's thread-local data has to fit in the few hundred bytes
// that the loader sets aside for libraries opened with dlopen.
pthread_key_t message_key() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, std::free);
    return made;
  }();
  return key;
}

}  // namespace

fiberscope_status fail(fiberscope_status status, const char* message) noexcept {
  const OwnWork own_work;
  std::free(pthread_getspecific(message_key()));
  pthread_setspecific(message_key(), strdup(message));
  return status;
}

}  // namespace fiberscope

const char* fiberscope_error() {
  const void* message = pthread_getspecific(fiberscope::message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}
