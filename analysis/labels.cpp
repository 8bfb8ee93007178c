#include "analysis/labels.hpp"

#include <algorithm>

#include "analysis/text.hpp"
#include "recording/thread_mask.hpp"

namespace fiberscope {

Grouping parse_grouping(std::string_view text) {
  static const std::map<std::string_view, Dimension> kWords = {
      {"thread", Dimension::kWorker}, {"worker", Dimension::kWorker},
      {"task", Dimension::kTask},     {"name", Dimension::kTaskName},
      {"state", Dimension::kState},   {"process", Dimension::kProcess}};
  Grouping grouping;
  if (text == "none") return grouping;
  for (const std::string_view item : split_list(text)) {
    const auto found = kWords.find(item);
    if (found == kWords.end()) {
      throw UserError(fmt::format(
          "cannot group by '{}': expected process, thread, task, name, state or none", item));
    }
    if (std::ranges::count(grouping, found->second) == 0) grouping.push_back(found->second);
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
  const std::string& name = profile.task_name(task);
  return fmt::format("task {}{}{}{}", static_cast<std::uint64_t>(task), name.empty() ? "" : " ",
                     printable(name), profile.task(task).is_thread ? " (thread)" : "");
}

std::string task_kind(const Profile& profile, TaskId task) {
  if (task == TaskId{}) return "(no task)";
  const std::string& name = profile.task_name(task);
  const std::string kind = name.empty() ? "(unnamed)" : printable(name);
  return profile.task(task).is_thread ? kind + " (thread)" : kind;
}

std::string state_label(const Profile& profile, const Sample& sample) {
  const auto wait = profile.waits.find(sample.wait);
  if (wait == profile.waits.end()) return std::string(name_of(sample.state));
  return fmt::format("{} on {}", name_of(sample.state), printable(wait->second.reason));
}

std::uint64_t Grouper::value_of(Dimension dimension, const Sample& sample) {
  switch (dimension) {
    case Dimension::kWorker:
      return sample.worker ? static_cast<std::uint64_t>(*sample.worker) + 1 : 0;
    case Dimension::kTask: return static_cast<std::uint64_t>(sample.task);
    case Dimension::kState: return static_cast<std::uint64_t>(sample.state);
    case Dimension::kProcess: {
      const ProcessInfo* process = process_of(processes_, sample);
      return process == nullptr ? processes_.size()
                                : static_cast<std::uint64_t>(process - processes_.data());
    }
    case Dimension::kTaskName: break;
  }
  const auto [kind, is_new] = kind_of_.try_emplace(sample.task);
  if (is_new) kind->second = kinds_.intern(task_kind(profile_, sample.task));
  return kind->second;
}

std::string Grouper::label(Dimension dimension, std::uint64_t value) const {
  switch (dimension) {
    case Dimension::kWorker:
      return worker_label(
          profile_, value == 0 ? std::nullopt : std::optional(static_cast<WorkerId>(value - 1)));
    case Dimension::kTask: return task_label(profile_, TaskId{value});
    case Dimension::kState: return std::string(name_of(static_cast<TaskState>(value)));
    case Dimension::kProcess:
      return process_label(value < processes_.size() ? &processes_[value] : nullptr);
    case Dimension::kTaskName: break;
  }
  return kinds_.text(static_cast<std::uint32_t>(value));
}

}  // namespace fiberscope
