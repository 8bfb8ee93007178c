// The profile that a signal asks for. Its thread is a client of the process's own socket.
#include <dlfcn.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "control/ask.hpp"
#include "fiberscope/report.h"
#include "fiberscope/session.h"

namespace fiberscope {
namespace {

sem_t asked;
std::chrono::nanoseconds duration;

void* report_when_asked(void*) {
  pthread_setname_np(pthread_self(), "fiberscope-sig");
  for (;;) {
    if (sem_wait(&asked) != 0) continue;
    try {
      const std::string bytes = control::ask(getpid(), {{.all_tasks = true}, duration});
      fiberscope_report_print(bytes.data(), bytes.size(), nullptr, stderr);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "fiberscope: %s\n", error.what());
    }
    // Signals that came meanwhile have had their answer.
    while (sem_trywait(&asked) == 0) {
    }
  }
}

void on_signal(int) {
  const int saved = errno;
  sem_post(&asked);
  errno = saved;
}

int arm(int signal, double seconds, decltype(pthread_create)* create,
        decltype(pthread_sigmask)* set_mask) {
  static std::atomic<bool> armed = false;
  struct sigaction action {};
  const bool usable = signal != SIGKILL && signal != SIGSTOP && signal != SIGURG &&
                      sigaction(signal, nullptr, &action) == 0;
  if (!usable || !(seconds > 0 && seconds <= 3600)) return errno = EINVAL, -1;
  if (fiberscope_serve() != FIBERSCOPE_OK) return errno = EIO, -1;
  if (armed.exchange(true)) return errno = EBUSY, -1;
  duration = std::chrono::nanoseconds(static_cast<std::int64_t>(seconds * 1e9));
  sem_init(&asked, 0, 0);

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  set_mask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = create(&thread, nullptr, report_when_asked, nullptr);
  set_mask(SIG_SETMASK, &before, nullptr);
  if (error != 0) return errno = error, -1;

  action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  return sigaction(signal, &action, nullptr);
}

[[gnu::constructor]] void arm_if_asked() {
  const char* signal = secure_getenv(RecordRequest::kReportVariable);
  if (signal == nullptr) return;
  // Past the preload library, which would make the thread a worker and leave a signal open in it.
  const auto create =
      reinterpret_cast<decltype(pthread_create)*>(dlsym(RTLD_NEXT, "pthread_create"));
  const auto set_mask =
      reinterpret_cast<decltype(pthread_sigmask)*>(dlsym(RTLD_NEXT, "pthread_sigmask"));
  if (arm(std::atoi(signal), 1, create, set_mask) != 0) std::perror("fiberscope: --report-on");
}

}  // namespace
}  // namespace fiberscope

int fiberscope_report_on_signal(int signal, double seconds) {
  return fiberscope::arm(signal, seconds, pthread_create, pthread_sigmask);
}
