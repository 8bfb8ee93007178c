#include "analysis/stacks.hpp"

#include <algorithm>

#include "analysis/names.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

bool is_plumbing(const StackFrame& frame) { return frame.role == Role::kPlumbing; }

bool is_noise(const StackFrame& frame) {
  return is_plumbing(frame) || frame.role == Role::kInternal ||
         (frame.role == Role::kHelper && frame.inlined);
}

}  // namespace

Stacks::Stacks(const Profile& profile, StackStyle style)
    : profile_(profile),
      style_(std::move(style)),
      by_text_(profile.symbols.text_count()),
      by_node_(profile.nodes.size()) {}

const Stacks::Named& Stacks::function_of(std::uint32_t text) {
  Named& named = by_text_[text];
  if (named.function != 0) return named;
  const std::string& full = profile_.symbols.text(text);
  if (!style_.short_names && !style_.fold_plumbing) return named = {names_.intern(full)};
  const std::string brief = short_name(full);
  named = {names_.intern(style_.short_names ? printable(brief) : full), traits_of(brief), brief};
  if (is_declared_plumbing(full, false)) {
    named.traits.role = Role::kPlumbing;
    named.traits.role_rank = 0;
  }
  return named;
}

Stacks::Named Stacks::verbatim_function_of(std::uint32_t text) {
  const std::string& name = profile_.symbols.text(text);
  const FunctionId function = name.empty()
                                  ? mark("unnamed").function
                                  : names_.intern(style_.short_names ? printable(name) : name);
  verbatim_.insert(function);
  return {function, {is_declared_plumbing(name, true) ? Role::kPlumbing : Role::kPlain}};
}

bool Stacks::is_declared_plumbing(const std::string& name, bool verbatim) const {
  return std::ranges::any_of(style_.more_plumbing, [&](const std::string& pattern) {
    return FunctionPattern(pattern).matches(name, verbatim);
  });
}

std::string Stacks::brief_name(FunctionId function) const {
  const bool as_it_is = style_.short_names || is_verbatim(function);
  return printable(as_it_is ? name(function) : short_name(name(function)));
}

std::uint32_t Stacks::add_site(Location location) {
  sites_.push_back(location);
  return static_cast<std::uint32_t>(sites_.size() - 1);
}

std::vector<StackFrame> Stacks::describe(Location location) {
  const auto module = profile_.modules.find(location.module);
  const std::string_view path =
      module == profile_.modules.end() ? std::string_view() : module->second.path;
  const std::string_view file = base_name(path);
  // The profiler's wrapper of a call such as poll stands for that call, and its line would mislead.
  const bool placed = !style_.fold_plumbing || !is_profilers_own(file);
  std::vector<StackFrame> frames;
  const auto add = [&](const Named& named, const SourceFrame& source) {
    const Traits traits = named.brief.empty() ? named.traits
                                              : traits_at(named.traits, named.brief, file,
                                                          profile_.symbols.text(source.file));
    frames.push_back({named.function, placed ? source.file : 0, placed ? source.line : 0, true,
                      traits.role, traits.for_caller, traits.steals_work, traits.is_scheduler_task,
                      add_site(location), source.first_line, source.function, traits.wait_reason});
  };
  const auto nameless = [&](const std::string& name) {
    return Named{names_.intern(style_.short_names ? printable(name) : name),
                 {path.empty() ? Role::kLibrary : Role::kPlain},
                 name};
  };
  if (const auto found = profile_.symbols.frames.find(location);
      found != profile_.symbols.frames.end()) {
    for (const SourceFrame& source : found->second) {
      const std::string& name = profile_.symbols.text(source.function);
      if (location.module == 0) {
        add(verbatim_function_of(source.function), source);
      } else if (is_address_name(name, path)) {
        add(nameless(name), source);
      } else {
        add(function_of(source.function), source);
      }
    }
  }
  if (frames.empty()) add(nameless(address_name(path, location.address)), {});
  frames.back().inlined = false;
  return frames;
}

std::span<const StackFrame> Stacks::frames_at(StackId node) {
  const std::vector<StackFrame>*& known = by_node_[static_cast<std::size_t>(node)];
  if (known != nullptr) return *known;
  const Location location = profile_.node(node).location;
  std::vector<StackFrame>& frames = by_location_[location];
  if (frames.empty()) frames = describe(location);
  known = &frames;
  return frames;
}

StackFrame Stacks::mark(std::string_view text) {
  const FunctionId function = names_.intern(fmt::format("[{}]", text));
  std::uint32_t& site = mark_sites_[function];
  if (site == 0) site = add_site({});
  return {.function = function, .site = site};
}

std::span<const StackFrame> Stacks::frames(StackKey key) {
  frames_.clear();
  for (StackId node = key.stack; node != StackId::kEmpty; node = profile_.node(node).caller) {
    for (const StackFrame& frame : frames_at(node)) frames_.push_back(frame);
  }
  const bool reaches_root = key.end == StackEnd::kRoot || key.end == StackEnd::kFramePointer;
  if (style_.fold_plumbing && key.is_call) fold_into_caller();
  if (style_.fold_plumbing) fold_plumbing(reaches_root);
  if (style_.fold_recursion) fold_recursion();
  if (!style_.mark_losses) return frames_;
  if (key.drop != DropReason::kNone) {
    frames_.push_back(mark(fmt::format("dropped: {}", name_of(key.drop))));
  } else if (!reaches_root) {
    frames_.push_back(mark(fmt::format("cut: {}", name_of(key.end))));
  } else if (frames_.empty()) {
    frames_.push_back(mark("no frames"));
  }
  return frames_;
}

void Stacks::fold_into_caller() {
  const auto caller = std::ranges::find(frames_, false, &StackFrame::for_caller);
  if (caller != frames_.end()) frames_.erase(frames_.begin(), caller);
}

void Stacks::fold_plumbing(bool reaches_root) {
  // With nothing else to show, as in a task that has not started, the plumbing is all there is.
  if (std::ranges::all_of(frames_, is_noise)) return;
  auto leaf = frames_.begin();
  if (is_plumbing(*leaf)) {
    // The leaf becomes the call that led to the switch. Some frame has to stay, or the time would
    // be billed to the caller's own code.
    const auto caller = std::ranges::find_if(frames_, [](const StackFrame& frame) {
      return !is_noise(frame) && frame.role != Role::kScheduler;
    });
    const auto from_caller = std::make_reverse_iterator(caller);
    auto call = std::ranges::find(from_caller, frames_.rend(), Role::kScheduler, &StackFrame::role);
    if (call == frames_.rend()) call = std::find_if(from_caller, frames_.rend(), is_plumbing);
    leaf = std::prev(call.base());
  } else {
    leaf = std::ranges::find_if_not(
        frames_, [](const StackFrame& frame) { return is_noise(frame) && !is_plumbing(frame); });
  }
  frames_.erase(std::remove_if(leaf + 1, frames_.end(), is_noise), frames_.end());
  frames_.erase(frames_.begin(), leaf);
  if (!reaches_root) return;
  const auto started = std::find_if(frames_.rbegin(), frames_.rend(), [](const StackFrame& frame) {
    return frame.role != Role::kStartup;
  });
  if (started != frames_.rend()) frames_.erase(started.base(), frames_.end());
}

// From the root up, a return to a function that is already on the stack forgets the detour.
void Stacks::fold_recursion() {
  std::vector<StackFrame> kept;
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    kept.erase(std::ranges::find(kept, frame->function, &StackFrame::function), kept.end());
    kept.push_back(*frame);
  }
  frames_.assign(kept.rbegin(), kept.rend());
}

std::string Stacks::place(const StackFrame& frame) const {
  if (frame.file == 0 || frame.line == 0) return {};
  return fmt::format("{}:{}", printable(base_name(profile_.symbols.text(frame.file))), frame.line);
}

}  // namespace fiberscope
