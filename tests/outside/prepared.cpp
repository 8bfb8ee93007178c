// Tasks with names and wait reasons: two in a deadlock, and 200 that wait for a message.
#include <cstdio>

#include "green/channel.hpp"
#include "green/io.hpp"
#include "green/mutex.hpp"

namespace {

using namespace std::chrono_literals;

void lock_both(green::Mutex& first, green::Mutex& second) {
  const std::lock_guard held(first);
  green::sleep(20ms);
  const std::lock_guard wanted(second);
}

}  // namespace

int main() {
  green::run(1, [] {
    static green::Channel<int> messages;
    static green::Mutex left;
    static green::Mutex right;
    for (int count = 0; count < 200; ++count) {
      green::spawn({.name = "session"}, [] { messages.receive(); });
    }
    green::spawn({.name = "deposit"}, [] { lock_both(left, right); });
    green::spawn({.name = "withdraw"}, [] { lock_both(right, left); });
    green::sleep(100ms);
    std::puts("ready");
    std::fflush(stdout);
    messages.receive();
  });
}
