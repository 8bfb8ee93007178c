#include "loop_frames.hpp"

#include <algorithm>

#include "analysis/labels.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {
namespace {

// The C library's functions have aliases such as __GI___libc_select.
std::string_view without_alias_prefixes(std::string_view name) {
  for (const std::string_view prefix : {"GI_", "libc_", "new_"}) {
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

bool has_any_prefix(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// A program's own function may well begin with "poll" or "select", so those must match whole. The C
// library has no wrapper for futex or io_uring_enter, so programs make them through syscall().
bool is_wait_for_work(std::string_view call) {
  constexpr std::array<std::string_view, 8> kWhole = {"poll",   "ppoll",   "poll_chk", "ppoll_chk",
                                                      "select", "pselect", "futex",    "syscall"};
  return std::ranges::count(kWhole, call) != 0 ||
         has_any_prefix(
             call, {"futex_wait", "futex_abstimed_wait", "pthread_cond_wait",
                    "pthread_cond_timedwait", "pthread_cond_clockwait", "sem_wait", "sem_timedwait",
                    "sem_clockwait", "io_uring_enter", "io_uring_wait_", "io_uring_get_cqe",
                    "io_uring_submit_and_wait", "uv__io_uring_enter"});
}

bool is_wait_for_thread(std::string_view call) {
  return has_any_prefix(call, {"pthread_mutex_", "pthread_rwlock_", "pthread_join",
                               "pthread_clockjoin", "pthread_timedjoin", "lll_lock_wait"});
}

}  // namespace

std::vector<LoopFrames> find_loop_frames(const Profile& profile) {
  Stacks stacks(profile, {});
  std::vector<LoopFrames> by_node(profile.nodes.size());
  for (std::size_t node = 1; node < by_node.size(); ++node) {
    LoopFrames& found = by_node[node];
    found = by_node[static_cast<std::size_t>(profile.nodes[node].caller)];
    for (const StackFrame& frame : stacks.frames_at(StackId{node})) {
      const std::string_view name = stacks.name(frame.function);
      found.in_uv_run |= name == "uv_run";
      // Module 0 has a language runtime's frames, such as Lua's select().
      if (profile.nodes[node].location.module != 0) {
        found.may_await_work |= is_wait_for_work(without_alias_prefixes(name));
        found.awaits_thread |= is_wait_for_thread(without_alias_prefixes(name));
      }
      // The C library has aliases with prefixes.
      found.polls |= name.ends_with("epoll_wait") || name.ends_with("epoll_pwait") ||
                     name.ends_with("epoll_pwait2");
      found.dispatches |= name.starts_with("boost::fibers::scheduler::dispatch(") ||
                          name.starts_with("boost::fibers::dispatcher_context::run_(") ||
                          (name.starts_with("boost::fibers::algo::") &&
                           (name.find("::suspend_until(") != std::string_view::npos ||
                            name.find("::pick_next(") != std::string_view::npos));
    }
  }
  return by_node;
}

std::map<WorkerId, LoopUse> find_loop_use(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<LoopFrames> by_node = find_loop_frames(profile);
  const auto frames_of = [&](const Sample& sample) {
    return by_node[static_cast<std::size_t>(sample.stack)];
  };
  std::map<WorkerId, LoopUse> loops;
  if (std::ranges::none_of(by_node, &LoopFrames::in_uv_run)) return loops;
  for (const Sample& sample : selection.samples()) {
    if (sample.worker && frames_of(sample).in_uv_run) loops.try_emplace(*sample.worker);
  }
  for (const Sample& sample : selection.samples()) {
    const auto loop = sample.worker ? loops.find(*sample.worker) : loops.end();
    if (loop == loops.end() || sample.dropped()) continue;
    const LoopFrames frames = frames_of(sample);
    if (sample.idle || (frames.in_uv_run && frames.polls)) {
      loop->second.polling_ns += sample.weight_ns;
    } else if (frames.in_uv_run) {
      loop->second.callback_ns += sample.weight_ns;
    } else if (shown_task(sample) != TaskId{} && !profile.task(sample.task).is_thread) {
      loop->second.fiber_ns += sample.weight_ns;
    }
  }
  return loops;
}

}  // namespace fiberscope
