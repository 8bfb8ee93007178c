// Spends its time in two lambdas of one function, both inlined.
#include <ctime>

namespace {
volatile unsigned sink;
}

int main() {
  const auto first = []() __attribute__((always_inline)) {
    for (unsigned i = 0; i < 1000000; ++i) sink = i;
  };
  const auto second = []() __attribute__((always_inline)) {
    for (unsigned i = 0; i < 1000000; ++i) sink = ~i;
  };
  while (std::clock() < CLOCKS_PER_SEC / 5) {
    second();
    first();
  }
}
