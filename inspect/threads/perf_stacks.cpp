#include "perf_stacks.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <cstring>

namespace fiberscope::inspect {
namespace {

// After its header, a sample has its time, the kind of its registers, those, the room for the
// stack, that, and how much of the room was filled.
void take_sample(Words words, const TakeStack& take) {
  const Abi& abi = own_abi();
  const auto count = static_cast<std::size_t>(std::popcount(abi.perf_register_mask));
  if (words.size() < count + 4 || words[2] != PERF_SAMPLE_REGS_ABI_64) return;
  RunningStack sample{std::chrono::steady_clock::time_point(std::chrono::nanoseconds(words[1])),
                      abi.registers_of_perf(words.subspan(3, count))};
  const auto stack = std::as_bytes(words.subspan(count + 4));
  sample.memory = {sample.registers.sp, stack.first(std::min(stack.size(), words.back())), true};
  take(sample);
}

}  // namespace

std::unique_ptr<PerfStacks> PerfStacks::open(pid_t tid, const Options& options) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = static_cast<std::uint64_t>(options.period.count());
  attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = own_abi().perf_register_mask;
  attributes.sample_stack_user = options.stack_bytes;
  attributes.disabled = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;

  std::unique_ptr<PerfStacks> stacks(new PerfStacks);
  for (const bool with_kernel : {true, false}) {
    stacks->sees_kernel_time_ = with_kernel;
    attributes.exclude_kernel = with_kernel ? 0 : 1;
    stacks->event_ = Descriptor(static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
    if (stacks->event_) break;
  }
  const auto page = static_cast<std::size_t>(getpagesize());
  for (std::size_t ring = options.ring_bytes; stacks->event_ && ring > options.stack_bytes;
       ring /= 2) {
    void* mapped =
        mmap(nullptr, page + ring, PROT_READ | PROT_WRITE, MAP_SHARED, stacks->event_.number(), 0);
    if (mapped == MAP_FAILED) continue;
    stacks->mapping_ = {static_cast<std::byte*>(mapped), page + ring};
    ioctl(stacks->event_.number(), options.once ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE,
          options.once ? 1 : 0);
    return stacks;
  }
  return nullptr;
}

PerfStacks::~PerfStacks() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

void PerfStacks::drain(const TakeStack& take) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(mapping_.data());
  const Words ring(reinterpret_cast<const std::uint64_t*>(&mapping_[control.data_offset]),
                   control.data_size / 8);
  const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  std::vector<std::uint64_t> joined;
  for (std::uint64_t tail = control.data_tail; tail < head;) {
    Words record = ring.subspan(tail / 8 % ring.size());
    const auto header = std::bit_cast<perf_event_header>(record.front());
    const std::size_t size = header.size / 8U;
    if (size > record.size()) {
      joined.assign(record.begin(), record.end());
      const Words rest = ring.first(size - record.size());
      joined.insert(joined.end(), rest.begin(), rest.end());
      record = joined;
    }
    if (header.type == PERF_RECORD_SAMPLE) take_sample(record.first(size), take);
    tail += header.size;
    std::atomic_ref(control.data_tail).store(tail, std::memory_order_release);
  }
}

}  // namespace fiberscope::inspect
