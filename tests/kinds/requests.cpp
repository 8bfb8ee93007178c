// kinds-requests SCENARIO: Boost.Fiber programs that know nothing of fiberscope.
//
//   pointers, lambdas, functions, branch   990 quick and 10 slow requests, started in that way
//   body       20 fibers whose lambda does its own work       healthy  a steady stream of requests
//   leak       one request in four never gets its answer      block    a fiber sleeps in the kernel
//   flood      40,000 requests without a pause, of which one in a hundred takes over a tick
#include <unistd.h>

#include <boost/fiber/all.hpp>
#include <functional>
#include <list>
#include <string_view>

#include "switches/work.h"

namespace {

using namespace std::chrono_literals;
using boost::fibers::fiber;
using boost::this_fiber::sleep_for;

// It never waits, and is nearly always too short for a sample.
FRAME void quick_request() { compute_for(20); }

FRAME void query_database() { sleep_for(30ms); }

FRAME void slow_request() {
  query_database();
  compute_for(2000);
}

template <typename Start>
void serve_thousand(Start start) {
  for (int index = 0; index < 1000; ++index) {
    start(index % 100 == 50).detach();
    boost::this_fiber::yield();
  }
  sleep_for(150ms);
}

FRAME void empty_request() {}

FRAME void long_request() { compute_for(1200); }

void flood() {
  for (int index = 0; index < 40'000; ++index) {
    fiber(index % 100 == 0 ? long_request : empty_request).join();
  }
}

void run_bodies() {
  for (int index = 0; index < 20; ++index) {
    fiber([] {  // The line of the body.
      query_database();
      compute_for(10'000);
      sleep_for(30ms);
    })
        .detach();
  }
  sleep_for(400ms);
}

FRAME void await_reply(bool is_lost) {
  static auto* lost = new std::list<boost::fibers::promise<void>>;
  if (!is_lost) return sleep_for(5ms);
  lost->emplace_back().get_future().get();  // The line of the leak.
}

FRAME void session(bool is_lost) { await_reply(is_lost); }

FRAME void rotate_log() { usleep(60'000); }  // The line of the blocking call.

FRAME void write_audit_record() { rotate_log(); }

void serve_steadily(std::string_view fault) {
  for (int index = 0; index < 400; ++index) {
    fiber(session, fault == "leak" && index % 4 == 0).detach();
    if (fault == "block" && index % 100 == 50) fiber(write_audit_record).detach();
    sleep_for(2ms);
  }
  sleep_for(10ms);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scenario = argc == 2 ? argv[1] : "";
  if (scenario == "pointers") {
    serve_thousand([](bool is_slow) { return fiber(is_slow ? slow_request : quick_request); });
  } else if (scenario == "lambdas") {
    serve_thousand([](bool is_slow) {
      return is_slow ? fiber([] { slow_request(); }) : fiber([] { quick_request(); });
    });
  } else if (scenario == "functions") {
    serve_thousand([](bool is_slow) {
      return fiber(std::function<void()>(is_slow ? slow_request : quick_request));
    });
  } else if (scenario == "branch") {
    serve_thousand([](bool is_slow) {
      return fiber([is_slow] { is_slow ? slow_request() : quick_request(); });
    });
  } else if (scenario == "flood") {
    flood();
  } else if (scenario == "body") {
    run_bodies();
  } else {
    serve_steadily(scenario);
  }
  // Boost would wait for the leaked fibers.
  if (scenario == "leak") _exit(0);
}
