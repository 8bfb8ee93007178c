// 500 fibers, each with a name and a label of its own, inside two zones.
#include <unistd.h>

#include <boost/fiber/all.hpp>
#include <cstdio>
#include <fiberscope/boost_fiber.hpp>
#include <fiberscope/markers.hpp>

#include "switches/work.h"

namespace {

using namespace std::chrono_literals;

FRAME void rest(int number) {
  const std::string name = "request " + std::to_string(number);
  fiberscope::name_this_fiber(name.c_str());
  const fiberscope::Label label("request-id", name);
  const fiberscope::Zone outer("outer");
  const fiberscope::Zone inner("inner");
  boost::this_fiber::sleep_for(180s);
}

}  // namespace

int main() {
  for (int number = 0; number < 500; ++number) boost::fibers::fiber(rest, number).detach();
  boost::this_fiber::sleep_for(10ms);
  std::puts("ready");
  std::fflush(stdout);
  boost::this_fiber::sleep_for(170s);
  _exit(0);
}
