// A Coroutine2 generator inside an Asio coroutine, beside another that waits for a timer.
#define BOOST_COROUTINES_NO_DEPRECATION_WARNING
#include <boost/asio/io_context.hpp>
#include <boost/asio/spawn.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/coroutine2/coroutine.hpp>
#include <cstdio>

#include "workloads/work.hpp"

using namespace workload;
namespace asio = boost::asio;
using Numbers = boost::coroutines2::coroutine<int>;

int main() {
  asio::io_context context;
  asio::steady_timer end(context, 1h);
  int sum = 0;
  asio::spawn(context, [&](const asio::yield_context& yield) {
    boost::system::error_code cancelled;
    in_gamma([&] { end.async_wait(yield[cancelled]); });
  });
  asio::spawn(context, [&](const asio::yield_context& yield) {
    Numbers::pull_type numbers([](Numbers::push_type& out) {
      in_beta([&] {
        for (int i = 1; i <= 100; out(i++)) burn_cpu(1ms);
      });
    });
    in_alpha([&] {
      for (const int number : numbers) {
        sum += number;
        burn_cpu(1ms);
        asio::post(context, yield);
      }
    });
    end.cancel();
  });
  context.run();
  std::printf("%d\n", sum);
}
