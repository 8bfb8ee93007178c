#include "thread_walker.hpp"

#include <list>
#include <thread>

#include "ptrace_stop.hpp"

namespace fiberscope::inspect {
namespace {

using namespace std::chrono_literals;

class ThreadCatcher {
 public:
  ThreadCatcher(const LiveProcess& process, const Modules& modules)
      : process_(process), walker_(modules) {}

  AllThreads catch_all() && {
    // A thread gives no sample while it waits for a core.
    constexpr auto kWaitForCore = 1s;
    // Most threads of a server fall asleep within this time, and then need no stop.
    constexpr auto kWaitForSleep = 5ms;
    for (const pid_t tid : process_.thread_ids()) {
      Pending& thread = pending_.emplace_back(Pending{{process_, tid}, all_.threads.size()});
      all_.threads.push_back(thread.files.state());
      all_.walks.emplace_back();
      all_.times.emplace_back();
      if (try_to_catch(thread, false)) pending_.pop_back();
    }
    const auto start = std::chrono::steady_clock::now();
    for (auto now = start; !pending_.empty() && now - start < kWaitForCore;
         now = std::chrono::steady_clock::now()) {
      std::this_thread::sleep_for(200us);
      pending_.remove_if(
          [&](Pending& one) { return try_to_catch(one, now - start > kWaitForSleep); });
    }
    for (auto index = all_.threads.size(); index-- > 0;) {
      if (!gone_.contains(index)) continue;
      all_.threads.erase(all_.threads.begin() + static_cast<std::ptrdiff_t>(index));
      all_.times.erase(all_.times.begin() + static_cast<std::ptrdiff_t>(index));
      all_.walks.erase(all_.walks.begin() + static_cast<std::ptrdiff_t>(index));
    }
    return std::move(all_);
  }

 private:
  struct Pending {
    ThreadFiles files;
    std::size_t index = 0;
    std::unique_ptr<PerfStacks> perf;
  };

  // Returns whether there is no more to do for it.
  bool try_to_catch(Pending& thread, bool may_stop) {
    ThreadState& state = all_.threads[thread.index];
    WalkedThread& walk = all_.walks[thread.index];
    const TakeStack take = [&](const RunningStack& sample) {
      state.registers = sample.registers;
      walk = walker_.walk_running(sample);
    };
    if (thread.perf != nullptr) thread.perf->drain(take);
    if (state.registers) return true;

    const auto times = thread.files.times();
    Registers registers;
    const ThreadFiles::Doing doing = thread.files.doing(registers);
    if (!times || doing == ThreadFiles::Doing::kGone) return gone_.insert(thread.index).second;
    if (doing == ThreadFiles::Doing::kAsleep) {
      const auto walked = walker_.walk_asleep(thread.files, *times, registers);
      if (!walked) return false;
      state.registers = registers;
      state.asleep = true;
      all_.times[thread.index] = *times;
      walk = *walked;
      return true;
    }
    if (thread.perf == nullptr && has_perf_) {
      // A record can be at most 64 KiB long.
      thread.perf = PerfStacks::open(state.tid, {100us, 60 << 10, 64 << 10, true});
      has_perf_ = thread.perf != nullptr || errno == ESRCH;
    }
    if (thread.perf != nullptr || !may_stop) return false;
    const PtraceStop stop = stop_and_copy(process_, state.tid, thread.files, take);
    all_.longest_hold = std::max(all_.longest_hold, stop.held);
    if (stop.outcome == PtraceStop::kRefused) {
      all_.refusal = explain_refusal(process_.identity().pid, thread.files);
    }
    return stop.outcome != PtraceStop::kMissed;
  }

  const LiveProcess& process_;
  ThreadWalker walker_;
  AllThreads all_;
  std::list<Pending> pending_;
  std::set<std::size_t> gone_;
  bool has_perf_ = true;
};

}  // namespace

WalkedThread ThreadWalker::walk_running(const RunningStack& sample) {
  WalkedThread walked;
  walker_.use(sample.memory);
  walked.root_sp = walker_.walk(sample.registers, walked.stack);
  if (walked.root_sp == 0 && walked.stack.end == StackEnd::kOutOfBounds) {
    // The stack is deeper than the copy. Its outer frames are read as they are now, and are
    // believed if their calls lead to the frames in the copy.
    WalkedThread whole;
    walker_.use({sample.memory.address, sample.memory.bytes});
    whole.root_sp = walker_.walk(sample.registers, whole.stack);
    if (whole.stack.root >= Root::kPlanted && calls_.is_consistent(whole.stack) &&
        (whole.stack.root == Root::kDeclared || whole.stack.returns_to != 0 ||
         !calls_.is_called_directly(calls_.function_of(whole.stack.frames.back())))) {
      walked = std::move(whole);
    }
  }
  walker_.use({});
  return walked;
}

std::optional<WalkedThread> ThreadWalker::walk_asleep(const ThreadFiles& files,
                                                      const ThreadFiles::Times& times,
                                                      const Registers& registers) {
  WalkedThread walked;
  walked.root_sp = walker_.walk(registers, walked.stack);
  Registers now;
  const bool slept = files.doing(now) == ThreadFiles::Doing::kAsleep && now.sp == registers.sp &&
                     files.times() == times;
  return slept ? std::optional(std::move(walked)) : std::nullopt;
}

AllThreads walk_all_threads(const LiveProcess& process, const Modules& modules) {
  return ThreadCatcher(process, modules).catch_all();
}

}  // namespace fiberscope::inspect
