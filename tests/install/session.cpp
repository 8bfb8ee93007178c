// As session.c, in a host with an operator new of its own, which the library must never call.
#include <atomic>
#include <cstdlib>
#include <fiberscope/session.hpp>

namespace {

std::atomic<int> allocations;

void expect(bool truth) {
  if (!truth) std::abort();
}

struct WholeRun {
  WholeRun() {
    // The library throws and catches this inside, and its header throws it again here.
    try {
      const fiberscope::Session second;
    } catch (const fiberscope::Error& error) {
      expect(error.status() == FIBERSCOPE_BUSY && allocations.exchange(0) > 0);
      return;
    }
    expect(false);
  }
  ~WholeRun() {
    const fiberscope::Recording recording = session.stop();
    expect(allocations == 0);
    recording.save("profile.fscope");
  }

  fiberscope::Session session{{.all_tasks = true}};
};
[[gnu::init_priority(200)]] WholeRun whole_run;

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
