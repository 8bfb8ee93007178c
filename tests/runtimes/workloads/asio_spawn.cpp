// The known answer of known.h on Boost.Asio's stackful coroutines.
#define BOOST_ALLOW_DEPRECATED_HEADERS
#define BOOST_COROUTINES_NO_DEPRECATION_WARNING
// Asio 1.74 uses std::exchange without including it.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/spawn.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdlib>

#include "known.h"

namespace asio = boost::asio;

static asio::io_context context;
static asio::steady_timer released(context, std::chrono::hours(1));
static int finished = 0;
static int parked = 0;

// A coroutine has no stack until it starts, so each starts the next from within itself.
KEPT static void finish_early(const asio::yield_context& yield) {
  static int started = 0;
  const bool yields = ++started % 2 == 0;
  if (started < kFinished) asio::spawn(context, finish_early);
  if (started < kFinished) std::abort();
  if (yields) asio::post(context, yield);
  ++finished;
}

KEPT static void park_here(const asio::yield_context& yield) {
  boost::system::error_code cancelled;
  ++parked;
  about_to_park();
  released.async_wait(yield[cancelled]);
  --parked;
}

KEPT static void keep_busy(const asio::yield_context&) {
  burn();
  print_counts(finished, parked);
  released.cancel();
}

int main() {
  asio::spawn(context, finish_early);
  context.run();
  context.restart();
  for (int i = 0; i < kParked; ++i) asio::spawn(context, park_here);
  context.poll();
  asio::spawn(context, keep_busy);
  context.run();
  return kStatus;
}
