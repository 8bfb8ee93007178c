// An Asio server that knows nothing of fiberscope. One request in twenty waits for a slow back end.
#define BOOST_COROUTINES_NO_DEPRECATION_WARNING
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/spawn.hpp>
#include <boost/asio/steady_timer.hpp>

#include "switches/work.h"

namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;

asio::io_context context;

template <typename Body>
void start(Body body) {
#if BOOST_VERSION >= 108000
  asio::spawn(context, body, asio::detached);
#else
  asio::spawn(context, body);
#endif
}

FRAME void get_status(const asio::yield_context& yield) {
  compute_for(300);
  asio::post(context, yield);
}

FRAME void ask_warehouse(const asio::yield_context& yield) {
  asio::steady_timer(context, 120ms).async_wait(yield);  // The line of the slow wait.
}

FRAME void get_stock(const asio::yield_context& yield) {
  ask_warehouse(yield);
  compute_for(300);
}

FRAME void accept_requests(const asio::yield_context& yield) {
  for (int index = 0; index < 400; ++index) {
    start([index](const asio::yield_context& own) {
      index % 20 == 0 ? get_stock(own) : get_status(own);
    });
    asio::steady_timer(context, 2ms).async_wait(yield);
  }
}

}  // namespace

int main() {
  start(accept_requests);
  context.run();
}
