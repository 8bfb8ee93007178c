// Fibers with known stacks, for scripts/test-arm: strands hooks|boost|ucontext [GUARDED_END]
//
// Twenty are parked under in_beta. One works under in_alpha, on two threads in turn, and under
// in_gamma in a signal handler. On each thread it leaves one marker and one large allocation.
// With an address in the preloaded library's file, indirect branches to its code below that must
// hit landing pads, as they must on a system where everything was built with them.
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "fiberscope/markers.hpp"
#include "workloads/strand.hpp"

using namespace workload;

namespace {

int guard_if_preloaded(dl_phdr_info* info, std::size_t, void* end) {
  if (std::strstr(info->dlpi_name, "fiberscope-preload") == nullptr) return 0;
  const ElfW(Phdr)* code = info->dlpi_phdr;
  while (code->p_type != PT_LOAD || (code->p_flags & PF_X) == 0) ++code;
  const std::uintptr_t low = (info->dlpi_addr + code->p_vaddr) & -getauxval(AT_PAGESZ);
  const std::uintptr_t high =
      (info->dlpi_addr + std::strtoul(static_cast<char*>(end), nullptr, 16)) &
      -getauxval(AT_PAGESZ);
  const int protection = PROT_READ | PROT_EXEC | PROT_BTI;
  return high > low && mprotect(reinterpret_cast<void*>(low), high - low, protection) == 0 ? 1 : -1;
}

// The frame of the first swapcontext is long gone when its context is resumed again.
[[gnu::noinline]] bool resumes_a_context_twice() {
  alignas(16) static std::array<std::byte, 1 << 16> stack;
  static ucontext_t caller;
  static ucontext_t callee;
  static volatile int returns = 0;
  const auto make = [] {
    getcontext(&callee);
    callee.uc_stack = {stack.data(), 0, stack.size()};
    callee.uc_link = &caller;
    makecontext(
        &callee, [] {}, 0);
  };
  make();
  const int result = swapcontext(&caller, &callee);
  returns = returns + 1;
  if (returns == 3) return result == 0;
  make();
  setcontext(&callee);
  return false;
}

// The block is so many sampling intervals long that it cannot be missed.
[[gnu::noinline]] void leave_notes() {
  const fiberscope::Zone zone("notes");
  fiberscope::mark("note", {{"below_zero", -1}}, FIBERSCOPE_WITH_STACK);
  void* volatile block = std::malloc(std::size_t{64} << 20);
  std::free(block);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || (argc > 2 && dl_iterate_phdr(guard_if_preloaded, argv[2]) != 1)) return 2;
  const Runtime runtime = runtime_named(argv[1]);
  if (runtime == Runtime::kUcontext && !resumes_a_context_twice()) return 3;

  std::vector<Strand::Pointer> parked;
  while (parked.size() < 20) {
    parked.push_back(
        Strand::make(runtime, false, [](Strand& self) { descend(10, [&] { self.park(); }); }));
    parked.back()->resume();
  }

  struct sigaction action {};
  action.sa_handler = [](int) { in_gamma([] { burn_cpu(100ms); }); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  bool owes_notes = false;
  const auto worker = Strand::make(runtime, true, [&](Strand& self) {
    std::raise(SIGUSR1);
    for (unsigned seed = 0;; ++seed) {
      if (std::exchange(owes_notes, false)) leave_notes();
      varied_work(seed, false);
      self.park();
    }
  });
  worker->resume();
  const auto work = [&] {
    owes_notes = true;
    repeat_for_cpu(150ms, [&] { worker->resume(); });
  };
  std::thread(work).join();
  work();
  // The C library's start-up files have no landing pads here, and exit would call into them.
  if (argc > 2) _exit(0);
}
