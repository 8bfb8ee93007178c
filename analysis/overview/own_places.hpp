// Where in the program's own code each stack is, and which kind each task is of, as small numbers.
#pragma once

#include "analysis/labels.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

class OwnPlaces {
 public:
  using Id = std::uint32_t;

  OwnPlaces(const Profile& profile, const std::vector<std::string>& more_plumbing)
      : stacks_(profile, {true, true, false, true, more_plumbing}),
        by_node_(profile.nodes.size()) {}

  struct Found {
    Id place = 0;  // The program's innermost frame, with its line. Or else the leaf.
    Id call = 0;   // The function that it calls, if that is a library's.
    bool is_own = false;
    bool polls = false;  // For any of many descriptors, as an idle event loop does.
  };
  // The sample must have a stack.
  const Found& of(const Sample& sample) {
    Found& found = by_node_[static_cast<std::size_t>(sample.stack)];
    if (found.place == 0) found = find(sample);
    return found;
  }
  [[nodiscard]] const std::string& text(Id id) const { return texts_.text(id); }
  // "nanosleep, called by rotate_log  log.cpp:24".
  std::string describe(const Sample& sample) { return describe(of(sample)); }
  [[nodiscard]] std::string describe(const Found& found) const {
    return found.call != 0 ? text(found.call) + ", called by " + text(found.place)
                           : text(found.place);
  }

 private:
  // A program's own scheduler, which no pattern knows, shows itself by a namespace that both calls
  // the task's code and is called by it. Empty if the stack has none.
  [[nodiscard]] std::string_view scheduler_namespace(std::span<const StackFrame> frames) const {
    const std::string_view leaf = stacks_.name(frames.front().function);
    const std::string_view space = leaf.substr(0, leaf.find("::") + 2);
    const auto is_inside = [&](const StackFrame& frame) {
      return stacks_.name(frame.function).starts_with(space);
    };
    if (!space.ends_with("::") || !is_inside(frames.back())) return {};
    const auto is_other = [&](const StackFrame& frame) {
      return frame.role == Role::kPlain && !is_inside(frame);
    };
    return std::ranges::any_of(frames, is_other) ? space : std::string_view();
  }

  Found find(const Sample& sample) {
    const auto frames = stacks_.frames({sample.stack});
    const std::string_view scheduler = scheduler_namespace(frames);
    const auto is_own = [&](const StackFrame& frame) {
      return frame.role == Role::kPlain && frame.full_name != 0 &&
             (scheduler.empty() || !stacks_.name(frame.function).starts_with(scheduler));
    };
    // A library that no pattern knows of mostly has no lines.
    auto own =
        std::ranges::find_if(frames, [&](auto& frame) { return is_own(frame) && frame.line != 0; });
    if (own == frames.end()) own = std::ranges::find_if(frames, is_own);
    // From 2.41 on, glibc makes system calls in helpers that have no names without its debug file.
    const auto named = std::ranges::find_if(
        frames, [](const StackFrame& frame) { return frame.role != Role::kStartup; });
    const std::string& leaf = stacks_.name((named != frames.end() ? *named : frames[0]).function);
    const bool polls =
        own != named && (leaf.find("poll") != std::string::npos || leaf.ends_with("select"));
    if (own == frames.end()) return {texts_.intern(leaf), 0, false, polls};
    const std::string line = stacks_.place(*own);
    return {texts_.intern(stacks_.name(own->function) + (line.empty() ? "" : "  " + line)),
            own != frames.begin() ? texts_.intern(stacks_.name(std::prev(own)->function)) : 0, true,
            polls};
  }

  Stacks stacks_;
  SymbolTable texts_;
  std::vector<Found> by_node_;
};

}  // namespace fiberscope
