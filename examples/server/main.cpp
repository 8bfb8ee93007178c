#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <map>
#include <system_error>

#include "client.hpp"
#include "faults.hpp"
#include "server.hpp"

namespace {

using Flags = std::map<std::string_view, unsigned>;

bool parse(int argc, char** argv, Flags& flags, std::string_view& fault) {
  for (int i = 1; i < argc; i += 2) {
    if (argv[i] == std::string_view("--fault") && i + 1 < argc) {
      fault = argv[i + 1];
      if (fault != "deadlock" && fault != "blocking" && fault != "crowd") return false;
      continue;
    }
    const auto flag = flags.find(argv[i]);
    if (flag == flags.end() || i + 1 == argc) return false;
    const std::string_view text = argv[i + 1];
    const auto [end, error] = std::from_chars(text.begin(), text.end(), flag->second);
    if (error != std::errc{} || end != text.end()) return false;
  }
  return flags["--workers"] > example::kAcceptingWorker && flags["--port"] <= UINT16_MAX;
}

unsigned serve(Flags& flags, std::string_view fault) {
  example::Server server(static_cast<std::uint16_t>(flags["--port"]));
  std::printf("listening on http://127.0.0.1:%u/\n", server.port());
  std::fflush(stdout);
  const std::chrono::seconds duration(flags["--seconds"]);
  const auto deadline = std::chrono::steady_clock::now() + duration;
  green::Channel<unsigned> totals;
  unsigned answered = 0;
  green::run(flags["--workers"], [&] {
    server.start(flags["--workers"]);
    for (unsigned i = 0; i < flags["--clients"]; ++i) {
      green::spawn({.name = "client"},
                   [&, i] { totals.send(example::send_requests(server.port(), i, deadline)); });
    }
    if (fault == "deadlock") example::plant_deadlock();
    if (fault == "blocking") example::plant_blocking_call();
    if (fault == "crowd") example::plant_crowd(deadline);
    green::sleep(duration);
    for (unsigned i = 0; i < flags["--clients"]; ++i) answered += *totals.receive();
    server.stop();
    // Those tasks will never end.
    if (fault == "deadlock") _exit(0);
  });
  return answered;
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags = {{"--port", 0}, {"--workers", 3}, {"--clients", 16}, {"--seconds", 2}};
  std::string_view fault;
  if (!parse(argc, argv, flags, fault)) {
    std::fprintf(stderr,
                 "usage: %s [--port N] [--workers 2 OR MORE] [--clients N] [--seconds N]\n"
                 "       [--fault deadlock|blocking|crowd]\n",
                 argv[0]);
    return 2;
  }
  try {
    std::printf("answered %u requests of its own clients\n", serve(flags, fault));
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}
