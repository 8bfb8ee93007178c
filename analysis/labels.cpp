#include "analysis/labels.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/text.hpp"
#include "recording/thread_mask.hpp"

namespace fiberscope {

Grouping parse_grouping(std::string_view text) {
  static const std::map<std::string_view, Dimension::Kind> kWords = {
      {"thread", Dimension::kWorker}, {"worker", Dimension::kWorker},
      {"task", Dimension::kTask},     {"name", Dimension::kTaskName},
      {"state", Dimension::kState},   {"process", Dimension::kProcess},
      {"zone", Dimension::kZone},     {"phase", Dimension::kPhase}};
  const auto parse = [](std::string_view item) -> Dimension {
    constexpr std::string_view kPrefix = "label:";
    if (const auto found = kWords.find(item); found != kWords.end()) return found->second;
    if (item.starts_with(kPrefix) && item != kPrefix) {
      return {Dimension::kLabel, std::string(item.substr(kPrefix.size()))};
    }
    throw UserError(
        fmt::format("cannot group by '{}': expected process, thread, task, name, state, "
                    "zone, phase, label:KEY or none",
                    item));
  };
  Grouping grouping;
  if (text == "none") return grouping;
  for (const std::string_view item : split_list(text)) {
    if (std::ranges::count(grouping, parse(item)) == 0) grouping.push_back(parse(item));
  }
  return grouping;
}

std::string process_label(const ProcessInfo* process) {
  if (process == nullptr) return "no process";
  const std::string_view command = process->command;
  return fmt::format("process {} {}", process->pid,
                     printable(base_name(command.substr(0, command.find(' ')))));
}

std::string worker_label(const Profile& profile, std::optional<WorkerId> worker) {
  if (!worker) return "no worker";
  const std::string& name = profile.worker(*worker).name;
  return fmt::format("worker {}{}{}", static_cast<std::uint32_t>(*worker), name.empty() ? "" : " ",
                     printable(name));
}

std::string task_label(const Profile& profile, TaskId task) {
  if (task == TaskId{}) return "no task";
  if (task == kUnknownTask) return "unknown task";
  const std::string& name = profile.task_name(task);
  return fmt::format("task {}{}{}{}", static_cast<std::uint64_t>(task), name.empty() ? "" : " ",
                     printable(name), profile.task(task).is_thread ? " (thread)" : "");
}

std::string task_kind(const Profile& profile, TaskId task) {
  if (task == TaskId{}) return "(no task)";
  if (task == kUnknownTask) return "(unknown task)";
  const std::string& name = profile.task_name(task);
  const std::string kind = name.empty() ? "(unnamed)" : printable(name);
  return profile.task(task).is_thread ? kind + " (thread)" : kind;
}

std::string state_label(const Profile& profile, const Sample& sample) {
  const auto wait = profile.waits.find(sample.wait);
  if (wait == profile.waits.end()) return std::string(name_of(sample.state));
  return fmt::format("{} on {}", name_of(sample.state), printable(wait->second.reason));
}

std::string describe_label_set(const Profile& profile, const Sample& sample) {
  const LabelSet& label_set = profile.label_set(sample.label_set);
  std::vector<std::string> parts;
  if (!label_set.zones.empty())
    parts.push_back(fmt::format("in {}", fmt::join(label_set.zones, " / ")));
  for (const auto& [key, value] : label_set.labels) parts.push_back(key + "=" + value);
  if (!label_set.phase.empty()) parts.push_back("phase " + label_set.phase);
  return printable(fmt::format("{}", fmt::join(parts, ", ")));
}

std::uint64_t Grouper::value_of(const Dimension& dimension, const Sample& sample,
                                std::size_t depth) {
  // Zero stands for none, so even an empty zone name or label value gets a number of its own.
  const auto number_of = [&](std::string_view text) {
    return std::uint64_t{texts_.intern(text)} + 1;
  };
  switch (dimension.kind) {
    case Dimension::kWorker:
      return sample.worker ? static_cast<std::uint64_t>(*sample.worker) + 1 : 0;
    case Dimension::kTask: return static_cast<std::uint64_t>(shown_task(sample));
    case Dimension::kState: return static_cast<std::uint64_t>(sample.state);
    case Dimension::kProcess: {
      const ProcessInfo* process = process_of(processes_, sample);
      return process == nullptr ? processes_.size()
                                : static_cast<std::uint64_t>(process - processes_.data());
    }
    case Dimension::kZone: {
      const auto& zones = profile_.label_set(sample.label_set).zones;
      return depth < zones.size() ? number_of(zones[depth]) : 0;
    }
    case Dimension::kPhase: {
      const std::string_view phase = profile_.phase(sample.label_set, sample.worker);
      return phase.empty() ? 0 : number_of(phase);
    }
    case Dimension::kLabel:
      for (const auto& [key, value] : profile_.label_set(sample.label_set).labels) {
        if (key == dimension.key) return number_of(value);
      }
      return 0;
    case Dimension::kTaskName: break;
  }
  const auto [kind, is_new] = kind_of_.try_emplace(shown_task(sample));
  if (is_new) kind->second = texts_.intern(task_kind(profile_, kind->first));
  return kind->second;
}

std::string Grouper::label(const Dimension& dimension, std::uint64_t value) const {
  const auto named = [&](const std::string& what, const char* joint) {
    return printable(value == 0
                         ? "no " + what
                         : what + joint + texts_.text(static_cast<std::uint32_t>(value - 1)));
  };
  switch (dimension.kind) {
    case Dimension::kWorker:
      return worker_label(
          profile_, value == 0 ? std::nullopt : std::optional(static_cast<WorkerId>(value - 1)));
    case Dimension::kTask: return task_label(profile_, TaskId{value});
    case Dimension::kState: return std::string(name_of(static_cast<SampleState>(value)));
    case Dimension::kProcess:
      return process_label(value < processes_.size() ? &processes_[value] : nullptr);
    case Dimension::kZone: return named("zone", " ");
    case Dimension::kPhase: return named("phase", " ");
    case Dimension::kLabel: return named(dimension.key, "=");
    case Dimension::kTaskName: break;
  }
  return texts_.text(static_cast<std::uint32_t>(value));
}

}  // namespace fiberscope
