#include "serve.hpp"

#include <malloc.h>
#include <sys/wait.h>

#include "../failure.hpp"
#include "../record/detach.hpp"
#include "../record/record.hpp"
#include "base/environment.hpp"
#include "elf/module_cache.hpp"
#include "endpoints.hpp"
#include "recording/switch_plan.hpp"

namespace fiberscope {
namespace {

Settings settings_for(const ServeOptions& options) {
  Settings settings{.rate_hz = options.rate_hz,
                    .all_tasks = true,
                    .capture_timer = true,
                    .task_budget = options.task_budget,
                    .markers = false,
                    .alloc_interval = options.alloc ? kUsualAllocInterval : 0};
  check_settings(settings);
  // It throws for a variable that it cannot read.
  cache_limit();
  return settings;
}

void announce(int socket, pid_t pid) {
  std::fprintf(stderr, "fiberscope: serving process %d at %s/debug/pprof/\n", pid,
               url_of(socket).c_str());
}

// `mark` is set for a server that is to end with the program. Threads may be in the middle of a
// long scrape at the end, so nothing is destroyed.
[[noreturn]] void run_server(int socket, LiveTarget target, const Settings& settings,
                             const std::string& mark) {
  using namespace std::chrono_literals;
  // Each connection has a thread, and would soon have a heap of its own that never shrinks.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started yet.
  mallopt(M_ARENA_MAX, 1);
  std::signal(SIGPIPE, SIG_IGN);
  // Ctrl-Z must not stop it while it holds a thread of a process that it reads from outside.
  std::signal(SIGTSTP, SIG_IGN);
  const auto is_interrupted = catch_interrupts();
  Watch& watch = *new Watch(target, settings, mark);
  Endpoints endpoints(watch);
  HttpServer server(socket, std::bind_front(&Endpoints::answer, &endpoints));
  while (!is_interrupted() && (mark.empty() || !watch.is_gone())) {
    watch.tend();
    server.drop_slow_clients();
    std::this_thread::sleep_for(100ms);
  }
  server.stop_listening();
  for (int tries = 0; tries < 30 && !is_interrupted() && server.has_clients(); ++tries) {
    std::this_thread::sleep_for(100ms);
  }
  _exit(0);
}

// Ends this process if the program ends first.
int await_port(const ListenAddress& address, pid_t program) {
  for (const auto key = ProcessKey::of(program); key && key->is_alive();) {
    try {
      return listen_on(address);
    } catch (const PortInUse&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }
  _exit(0);
}

}  // namespace

void serve(pid_t pid, const ServeOptions& options) {
  const Settings settings = settings_for(options);
  LiveTarget target = find_target(pid);
  // One that is stopped now will answer later.
  target.answers = control::is_listening(target.pid);
  if (!target.answers && options.alloc) {
    throw UserError(fmt::format(
        "--alloc needs fiberscope inside process {}; start it with `fiberscope run --alloc`", pid));
  }
  // So that a process which may not be read is refused now, and not at each scrape.
  if (target.answers) {
    if (find_target(pid).answers) control::ask(target.pid, {.settings = {.markers = false}});
  } else {
    const LiveRecorder trial(target);
  }
  const int socket = listen_on(options.listen);
  announce(socket, target.pid);
  run_server(socket, target, settings, "");
}

void serve_beside(const ServeOptions& options) {
  const Settings settings = settings_for(options);
  const pid_t program = getpid();
  int socket = -1;
  try {
    socket = listen_on(options.listen);
    announce(socket, program);
  } catch (const PortInUse& error) {
    // The server of the program's last run may still have it, which must not keep the program down.
    std::fprintf(stderr, "fiberscope: %s; serving begins when it is free\n",
                 printable(error.what()).c_str());
  }
  const std::string mark =
      fmt::format("{}={}", finder::kVariable, environment_variable(finder::kVariable));
  const pid_t middle = fork();
  if (middle < 0) throw UserError("cannot start the server: " + errno_text());
  if (middle == 0) {
    detach("fiberscope-http", socket >= 0 ? std::vector{socket} : std::vector<int>());
    try {
      if (fork() != 0) _exit(0);
      run_server(socket >= 0 ? 3 : await_port(options.listen, program), {program, true}, settings,
                 mark);
    } catch (const std::exception&) {
      _exit(1);
    }
  }
  waitpid(middle, nullptr, 0);
  close(socket);
}

}  // namespace fiberscope
