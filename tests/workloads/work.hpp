// Work with known stacks. It is optimised, and has no frame pointers.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace workload {

using namespace std::chrono_literals;
using Body = std::function<void()>;

// Each puts a frame of its own name under `body`.
void in_alpha(const Body& body);
void in_beta(const Body& body);
void in_gamma(const Body& body);
// Puts `frames` frames of its own name under `body`.
void descend(int frames, const Body& body);

// Returns how long it took, which is longer on a busy machine.
std::chrono::nanoseconds spin_for(std::chrono::nanoseconds duration);
// The same, for between half and one and a half times as long. A loop of fixed spins can keep in
// step with the kernel's tick, and the CPU timer then finds it in the same place every time.
std::chrono::nanoseconds spin_about(std::chrono::nanoseconds duration);
void spin_until_set(const std::atomic<bool>& flag);
// The calling thread's. Work that is measured in it gets its samples however busy the machine is.
std::chrono::nanoseconds cpu_time();
void repeat_for_cpu(std::chrono::nanoseconds duration, const Body& body);
void burn_cpu(std::chrono::nanoseconds duration);

// Goes through libc, libstdc++, the vDSO, PLT stubs, and frames of odd shapes. The huge one is
// larger than a strand's stack.
void varied_work(unsigned seed, bool huge_frame = true);

#ifdef __x86_64__
// While it lives, the calling thread gets a SIGTRAP after every instruction. On AArch64
// only a debugger can ask for that.
class SingleStep {
 public:
  SingleStep();
  SingleStep(const SingleStep&) = delete;
  SingleStep& operator=(const SingleStep&) = delete;
  ~SingleStep();
};
#endif

}  // namespace workload
