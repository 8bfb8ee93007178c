#include "entry_paths.hpp"

#include <algorithm>
#include <utility>

#include "analysis/kinds.hpp"
#include "analysis/names.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

// A trampoline or two of the program's own, a lambda, and the function that it calls.
constexpr std::uint32_t kLongestPath = 5;

bool names_lambda(std::string_view short_name) {
  return (short_name.ends_with('}') && short_name.find("{lambda#") != std::string_view::npos) ||
         (short_name.ends_with("::operator()") && short_name.find("$_") != std::string_view::npos);
}

// The template argument that has the character at `at` in it.
std::string_view argument_around(std::string_view name, std::size_t at) {
  const auto edge = [&](int step, std::string_view opening, std::string_view closing) {
    std::size_t index = at;
    for (int depth = 0; index < name.size(); index += static_cast<std::size_t>(step)) {
      if (opening.find(name[index]) != std::string_view::npos) ++depth;
      const bool closes = closing.find(name[index]) != std::string_view::npos;
      if (depth == 0 && (closes || name[index] == ',')) break;
      if (closes) --depth;
    }
    return index;
  };
  const std::size_t end = edge(1, "<({", ">)}");
  --at;
  const std::size_t begin = edge(-1, ">)}", "<({") + 1;
  const std::string_view type = name.substr(begin, end - begin);
  return type.substr(0, type.find_last_of("}0123456789") + 1);
}

}  // namespace

EntryPaths::EntryPaths(const Profile& profile, const std::vector<std::string>& more_plumbing)
    : profile_(profile),
      stacks_(profile, {.short_names = true, .more_plumbing = more_plumbing}),
      states_(profile.nodes.size()) {
  states_.front().is_known = true;
}

FunctionId EntryPaths::lambda_in(std::uint32_t full_name) {
  const auto [known, is_new] = lambdas_.try_emplace(full_name);
  const std::string& name = profile_.symbols.text(full_name);
  // Clang calls a lambda's type $_0.
  for (const std::string_view mark : {"::{lambda", "::$_"}) {
    for (std::size_t at = name.find(mark); is_new && known->second == 0 && at != std::string::npos;
         at = name.find(mark, at + 1)) {
      std::string type = short_name(std::string(argument_around(name, at)) + "::operator()");
      if (names_lambda(type) && traits_of(type).role == Role::kPlain) {
        known->second = stacks_.function_called(printable(type));
      }
    }
  }
  return known->second;
}

EntryPaths::Id EntryPaths::extend(Id caller, FunctionId function) {
  Id& id = children_[{caller, function}];
  if (id != 0) return id;
  paths_.push_back(
      {caller, paths_[caller].depth + 1, function, names_lambda(stacks_.name(function))});
  return id = static_cast<Id>(paths_.size() - 1);
}

void EntryPaths::step(State& state, const StackFrame& frame) {
  Start& start = state.start;
  const bool is_outermost = !std::exchange(state.has_frames, true);
  if (frame.is_scheduler_task && start.path == 0) {
    start = {extend(0, stacks_.function_called(kSchedulerKind))};
    state.is_closed = true;
    return;
  }
  if (frame.role != Role::kPlain) {
    const bool passes_on = frame.role == Role::kPlumbing || frame.role == Role::kHelper;
    // The lambda was inlined, and it is what waits. So may Boost's sleep_for have been.
    if (start.path == 0 &&
        (frame.wait_reason != nullptr || stacks_.name(frame.function).ends_with("::wait_until"))) {
      start.path = start.named_lambda;
    }
    state.is_closed = start.path != 0 && !passes_on;
    if (const FunctionId lambda = start.path == 0 ? lambda_in(frame.full_name) : 0) {
      start.named_lambda = extend(0, lambda);
    }
    return;
  }
  const bool is_lambda = names_lambda(stacks_.name(frame.function));
  if (is_lambda && frame.first_line != 0 && !places_.contains(frame.function)) {
    places_[frame.function] = stacks_.place({.file = frame.file, .line = frame.first_line});
  }
  // Without debug information, a lambda that was inlined shows only in its caller's name.
  const Id named = std::exchange(start.named_lambda, 0);
  if (named != 0 && is_lambda && places_.contains(frame.function)) {
    places_.try_emplace(paths_[named].function, places_[frame.function]);
  }
  const Id caller = named != 0 && !is_lambda ? named : start.path;
  start.path = extend(caller, frame.function);
  if (caller != 0 &&
      first_callees_.try_emplace({caller, state.site}, start.path).first->second != start.path) {
    paths_[caller].dispatches = true;
    Path& outer = paths_[paths_[caller].caller];
    outer.dispatches |= outer.is_outermost;
  }
  paths_[start.path].is_outermost |= is_outermost;
  state.site = frame.site;
  state.is_closed = paths_[start.path].depth >= kLongestPath;
}

const EntryPaths::State& EntryPaths::state_of(StackId stack) {
  std::vector<StackId> unknown;
  for (StackId id = stack; !states_[static_cast<std::size_t>(id)].is_known;
       id = profile_.node(id).caller) {
    unknown.push_back(id);
  }
  for (auto id = unknown.rbegin(); id != unknown.rend(); ++id) {
    State state = states_[static_cast<std::size_t>(profile_.node(*id).caller)];
    const auto frames = state.is_closed ? std::span<const StackFrame>() : stacks_.frames_at(*id);
    for (auto frame = frames.rbegin(); frame != frames.rend() && !state.is_closed; ++frame) {
      step(state, *frame);
    }
    states_[static_cast<std::size_t>(*id)] = state;
  }
  return states_[static_cast<std::size_t>(stack)];
}

// Words that another task left behind may lie among them, so only what Boost's own entry function
// is named after is believed. That is a lambda, or else a kind of pointer to a function.
EntryPaths::Id EntryPaths::path_of_pointers(StackId pointers) {
  std::vector<StackFrame> functions;
  for (StackId id = pointers; id != StackId::kEmpty; id = profile_.node(id).caller) {
    functions.insert(functions.begin(), stacks_.frames_at(id).back());
  }
  if (functions.size() == 1 && functions[0].role == Role::kPlain)
    return extend(0, functions[0].function);
  // A fiber's own record begins with this one, and what lies below may be of the stack's last user.
  const auto record = std::ranges::find_if(functions, [&](const StackFrame& frame) {
    return stacks_.name(frame.function) == "boost::fibers::worker_context::run_";
  });
  if (record != functions.end()) functions.erase(functions.begin(), record);
  bool holds_pointer = false;
  for (const StackFrame& frame : functions) {
    const std::string& name = profile_.symbols.text(frame.full_name);
    const bool is_of_boost = stacks_.name(frame.function).starts_with("boost::");
    if (frame.role == Role::kPlain && holds_pointer) return extend(0, frame.function);
    if (frame.role == Role::kPlain || !(is_of_boost || holds_pointer)) continue;
    if (const FunctionId lambda = lambda_in(frame.full_name)) return extend(0, lambda);
    holds_pointer |=
        std::ranges::any_of(std::array{"(*)", "(&)", "(*&)", "std::function<"},
                            [&](const char* type) { return name.find(type) != std::string::npos; });
  }
  return 0;
}

EntryPaths::Id EntryPaths::first(Id id, std::uint32_t depth) const {
  while (paths_[id].depth > depth) id = paths_[id].caller;
  return paths_[id].depth == depth ? id : 0;
}

std::string EntryPaths::name(Id id) const {
  const FunctionId function = paths_[id].function;
  const auto place = places_.find(function);
  if (place != places_.end() && !place->second.empty()) return "lambda at " + place->second;
  std::string_view name = stacks_.name(function);
  if (name.ends_with("::operator()")) name.remove_suffix(std::size("::operator()") - 1);
  return std::string(name);
}

}  // namespace fiberscope
