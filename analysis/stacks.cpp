#include "analysis/stacks.hpp"

#include <algorithm>

#include "analysis/names.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string nameless(const Profile& profile, Location location) {
  const auto module = profile.modules.find(location.module);
  if (module == profile.modules.end()) return fmt::format("{:#x}", location.address);
  return fmt::format("{}+{:#x}", base_name(module->second.path), location.address);
}

}  // namespace

Stacks::Stacks(const Profile& profile, StackStyle style)
    : profile_(profile), style_(style), plumbing_(1), by_node_(profile.nodes.size()) {}

FunctionId Stacks::intern(std::string_view name, bool plumbing) {
  const FunctionId function = names_.intern(name);
  if (function == plumbing_.size()) plumbing_.push_back(plumbing);
  return function;
}

FunctionId Stacks::function_named(std::string_view full_name) {
  if (!style_.short_names && !style_.fold_plumbing) return intern(full_name, false);
  const std::string brief = short_name(full_name);
  return intern(style_.short_names ? printable(brief) : full_name, is_plumbing(brief));
}

std::span<const StackFrame> Stacks::frames_at(StackId node) {
  const std::vector<StackFrame>*& known = by_node_[static_cast<std::size_t>(node)];
  if (known != nullptr) return *known;
  const Location location = profile_.node(node).location;
  std::vector<StackFrame>& frames = by_location_[location];
  known = &frames;
  if (!frames.empty()) return frames;
  if (const auto found = profile_.symbols.frames.find(location);
      found != profile_.symbols.frames.end()) {
    for (const SourceFrame& source : found->second) {
      frames.push_back(
          {function_named(profile_.symbols.text(source.function)), source.file, source.line, true});
    }
  }
  if (frames.empty()) frames.push_back({function_named(nameless(profile_, location))});
  frames.back().inlined = false;
  return frames;
}

std::span<const StackFrame> Stacks::frames(StackKey key) {
  frames_.clear();
  for (StackId node = key.stack; node != StackId::kEmpty; node = profile_.node(node).caller) {
    const auto here = frames_at(node);
    frames_.insert(frames_.end(), here.begin(), here.end());
  }
  if (style_.fold_plumbing) fold_plumbing();
  if (style_.fold_recursion) fold_recursion();
  if (!style_.mark_losses) return frames_;
  const auto mark = [&](const std::string& text) { frames_.push_back({intern(text, false)}); };
  if (key.drop != DropReason::kNone) {
    mark(fmt::format("[dropped: {}]", name_of(key.drop)));
  } else if (key.end != StackEnd::kRoot && key.end != StackEnd::kFramePointer) {
    mark(fmt::format("[cut: {}]", name_of(key.end)));
  } else if (frames_.empty()) {
    mark("[no frames]");
  }
  return frames_;
}

// Plumbing at the leaf keeps its outermost frame, so that its time is not billed to the caller.
void Stacks::fold_plumbing() {
  const auto plumbing = [&](const StackFrame& frame) { return plumbing_[frame.function]; };
  auto first_kept = std::ranges::find_if_not(frames_, plumbing);
  if (first_kept == frames_.end()) return;
  if (first_kept != frames_.begin()) --first_kept;
  frames_.erase(std::remove_if(first_kept + 1, frames_.end(), plumbing), frames_.end());
  frames_.erase(frames_.begin(), first_kept);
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
