#include "outside_recording.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "recording/profile.hpp"

namespace fiberscope::inspect {

OutsideRecording::OutsideRecording(const Modules& modules, const Settings& settings,
                                   std::string_view capture, std::uint64_t start_unix_ns)
    : modules_(modules),
      period_ns_(static_cast<std::uint64_t>(settings.period().count())),
      max_depth_(settings.max_depth),
      writer_(sink_,
              {.pid = static_cast<std::uint32_t>(modules.target().identity().pid),
               .period_ns = period_ns_},
              settings.limit_bytes, [this] { return status_; }) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  writer_.add(RunInfo{
      .command = modules.target().identity().command,
      .start_unix_ns = start_unix_ns != 0 ? start_unix_ns : static_cast<std::uint64_t>(now.count()),
      .requested_hz = settings.rate_hz,
      .all_tasks = settings.all_tasks,
      .threads = settings.threads.text(),
      .capture = std::string(capture),
      .order = "reverse",
      .clock = "monotonic",
      .max_depth = settings.max_depth});
  describe_modules(0);
}

void OutsideRecording::describe_modules(Round round) {
  for (const LoadedModule* module : modules_.loaded()) {
    if (std::erase(described_, module) != 0) continue;
    ModuleInfo info = module->info;
    info.loaded = round;
    writer_.add(info);
  }
  for (const LoadedModule* gone : described_) {
    ModuleInfo info = gone->info;
    info.unloaded = round;
    writer_.add(info);
  }
  described_ = modules_.loaded();
  nodes_.clear();
}

void OutsideRecording::describe_routines(const ParkedTasks& found) {
  status_.were_switching |= found.were_switching;
  status_.parked_unlisted |= found.copies_stacks;
  for (SwitchRoutine routine : found.routines) {
    const auto [known, is_new] = routines_.try_emplace({routine.module, routine.address});
    routine.id = is_new ? static_cast<std::uint32_t>(routines_.size()) : known->second.id;
    if (std::exchange(known->second, routine) != routine) writer_.add(routine);
  }
}

void OutsideRecording::set_stack(Sample& sample, const Stack& stack) {
  const std::size_t depth = std::min<std::size_t>(stack.frames.size(), max_depth_);
  sample.end = depth < stack.frames.size() ? StackEnd::kDepthLimit : stack.end;
  sample.stack = StackId::kEmpty;
  for (std::size_t index = depth; index-- > 0;) {
    const auto [node, is_new] = nodes_.try_emplace({sample.stack, stack.frames[index]});
    if (is_new)
      node->second = writer_.add_frame(sample.stack, modules_.locate(stack.frames[index]));
    sample.stack = node->second;
  }
}

TaskId OutsideRecording::task_at(std::uint64_t root_sp, bool in_doubt) {
  const auto [known, is_new] = tasks_.try_emplace(root_sp * 2 + (in_doubt ? 1 : 0));
  if (!is_new) return known->second;
  known->second = TaskId{++last_task_};
  status_.fibers += in_doubt ? 0 : 1;
  writer_.add_task(known->second, root_sp, in_doubt ? "(in doubt)" : "", std::nullopt, false);
  return known->second;
}

TaskId OutsideRecording::own_task_of(WorkerId worker) {
  const auto [known, is_new] = own_tasks_.try_emplace(worker);
  if (!is_new) return known->second;
  known->second = TaskId{++last_task_};
  writer_.add_task(known->second, 0, "", worker, true);
  return known->second;
}

std::uint32_t OutsideRecording::wait_id(const WaitInfo& wait) {
  if (wait.reason.empty() && wait.found == FoundWait::kNone) return 0;
  const auto [known, is_new] = waits_.try_emplace(wait);
  if (is_new) known->second = writer_.add(wait);
  return known->second;
}

void OutsideRecording::add(Sample sample) {
  sample.cycles = Cycles{1 + sample.round * period_ns_};
  writer_.add(sample);
}

void OutsideRecording::advance_to(Round rounds) {
  writer_.advance_to(rounds);
  status_.time_ns = rounds * period_ns_;
  status_.cycles = Cycles{1 + status_.time_ns};
}

Inspection OutsideRecording::finish(int signal) && {
  std::vector<std::string> notes;
  for (const LoadedModule* module : modules_.loaded()) {
    if (module->code != nullptr || module->info.path == kVdsoName) continue;
    ++status_.modules_missing;
    const std::string& id = module->info.build_id;
    notes.push_back(fmt::format("stacks end in {}{}: {}", module->info.path,
                                id.empty() ? "" : " (build id " + build_id_text(id) + ")",
                                module->problem));
  }
  status_.memory_bytes = writer_.memory_bytes();
  writer_.flush(true);
  return {sink_.contents() + (signal != 0 ? encode_ending(signal) : ""), notes, modules_.files(),
          modules_.target().identity().root};
}

void allow_many_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace fiberscope::inspect
