#include "loop_frames.hpp"

#include "analysis/stacks.hpp"

namespace fiberscope {

std::vector<LoopFrames> find_loop_frames(const Profile& profile) {
  Stacks stacks(profile, {});
  std::vector<LoopFrames> by_node(profile.nodes.size());
  for (std::size_t node = 1; node < by_node.size(); ++node) {
    LoopFrames& found = by_node[node];
    found = by_node[static_cast<std::size_t>(profile.nodes[node].caller)];
    for (const StackFrame& frame : stacks.frames_at(StackId{node})) {
      const std::string_view name = stacks.name(frame.function);
      found.in_uv_run |= name == "uv_run";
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
    } else if (sample.task != TaskId{} && !profile.task(sample.task).is_thread) {
      loop->second.fiber_ns += sample.weight_ns;
    }
  }
  return loops;
}

}  // namespace fiberscope
