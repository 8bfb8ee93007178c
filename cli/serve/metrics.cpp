#include "metrics.hpp"

#include <unistd.h>

#include <fstream>
#include <utility>

#include "analysis/labels.hpp"
#include "analysis/stalls.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

double in_seconds(std::uint64_t ns) { return static_cast<double>(ns) / 1e9; }

// The value is printable already, and so has no line break.
std::string metric_label(std::string_view key, std::string_view value) {
  return fmt::format(R"({}="{}")", key, escaped(value, R"("\)"));
}

double own_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double own_resident_bytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace

std::string Metrics::kind_label(const std::string& kind) {
  constexpr std::size_t kLongestKind = 100;
  const std::string name = fit(kind, kLongestKind);
  if (kinds_.size() < kMostKinds) kinds_.insert(name);
  return metric_label("kind", kinds_.contains(name) ? name : "(other)");
}

void Metrics::add_tasks(OfProcess& process, const Profile& profile) {
  // A shorter part says too little by itself, and is taken together with the one before.
  constexpr std::uint64_t kShortestMeanNs = 500'000'000;
  constexpr auto kStates = static_cast<std::size_t>(SampleState::kCount);
  Grouper grouper(profile);
  std::map<std::uint64_t, std::array<std::uint64_t, kStates + 1>> by_kind;  // The last is the sum.
  for (const Sample& sample : profile.samples) {
    if (shown_task(sample) == TaskId{} || sample.in_doubt) continue;
    auto& sums = by_kind[grouper.value_of(Dimension::kTaskName, sample)];
    sums.at(static_cast<std::size_t>(sample.state)) += sample.weight_ns;
    sums.back() += sample.weight_ns;
  }
  std::multimap<std::uint64_t, std::uint64_t, std::greater<>> heaviest;
  for (const auto& [kind, sums] : by_kind) heaviest.emplace(sums.back(), kind);

  if (profile.duration_ns() >= kShortestMeanNs) {
    process.task_ns.clear();
    process.duration_ns = 0;
  }
  process.duration_ns += profile.duration_ns();
  for (const auto& [total, kind] : heaviest) {
    const std::string label = kind_label(grouper.label(Dimension::kTaskName, kind));
    const auto& sums = by_kind.at(kind);
    ready_seconds_[label] += in_seconds(sums.at(static_cast<std::size_t>(SampleState::kReady)));
    // Prometheus does not see the first increase of a series that begins above zero.
    stalls_.try_emplace(label);
    stall_seconds_.try_emplace(label);
    for (std::size_t state = 0; state < kStates; ++state) {
      if (sums.at(state) == 0) continue;
      const std::string labels =
          label + "," + metric_label("state", name_of(static_cast<SampleState>(state)));
      task_seconds_[labels] += in_seconds(sums.at(state));
      process.task_ns[labels] += static_cast<double>(sums.at(state));
    }
  }
}

// A stall that lasts through a cut is in both parts, and counts once.
void Metrics::add_stalls(OfProcess& process, const Profile& profile) {
  const std::uint64_t period = profile.header.period_ns;
  const auto before = std::exchange(process.unfinished_stalls, {});
  for (const Stall& stall :
       find_stalls(Selection(profile, {}), std::max(kDefaultStallNs, 5 * period))) {
    const std::pair turn(stall.worker, stall.task);
    const std::string label = kind_label(task_kind(profile, stall.task));
    stalls_[label] += stall.start_ns <= 2 * period && before.contains(turn) ? 0 : 1;
    stall_seconds_[label] += in_seconds(stall.duration_ns);
    if (stall.start_ns + stall.duration_ns + 2 * period >= profile.duration_ns()) {
      process.unfinished_stalls.insert(turn);
    }
  }
  // Too short to show any stall.
  if (profile.duration_ns() <= 8 * period)
    process.unfinished_stalls.insert(before.begin(), before.end());
}

void Metrics::add(ProcessKey process, const Profile& profile) {
  OfProcess& own = processes_[process];
  add_tasks(own, profile);
  add_stalls(own, profile);
  own.memory_bytes = profile.status.memory_bytes;
  samples_ += static_cast<double>(profile.counts.recorded);
  lost_allocations_ += static_cast<double>(profile.status.lost_allocations);
  // A recording's first part has all the time that the listener has ever used.
  const std::uint64_t total =
      profile.status.listener_cpu_ns + (profile.skipped_ns != 0 ? own.listener_ns.value_or(0) : 0);
  listener_seconds_ += in_seconds(total - std::min(total, own.listener_ns.value_or(total)));
  own.listener_ns = total;
  for (const DropReason reason : drop_reasons()) {
    const std::string label = metric_label("reason", name_of(reason));
    dropped_[label] += static_cast<double>(profile.counts[reason].count);
    dropped_seconds_[label] += in_seconds(profile.counts[reason].weight_ns);
  }
}

std::string Metrics::text(std::size_t left_out) const {
  std::string text;
  const auto write = [&](std::string_view name, std::string_view help, const Series& series) {
    text += fmt::format("# HELP fiberscope_{0} {1}\n# TYPE fiberscope_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [labels, value] : series) {
      text += fmt::format("fiberscope_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}",
                          value);
    }
  };
  Series tasks;
  for (const auto& entry : task_seconds_) tasks[entry.first] = 0;
  double memory = 0;
  for (const auto& [key, process] : processes_) {
    memory += static_cast<double>(process.memory_bytes);
    for (const auto& [labels, ns] : process.task_ns) {
      tasks[labels] += ns / static_cast<double>(std::max<std::uint64_t>(process.duration_ns, 1));
    }
  }
  write("tasks", "Tasks at a time, as a mean over the last few seconds.", tasks);
  write("task_seconds_total", "Time that tasks have spent in each state.", task_seconds_);
  write("ready_seconds_total", "Time that tasks have waited for a worker after they were woken.",
        ready_seconds_);
  write("stalls_total", "Turns in which one task kept its worker too long.", stalls_);
  write("stall_seconds_total", "Time in those turns.", stall_seconds_);
  write("processes", "Processes that are being profiled.",
        {{"", static_cast<double>(processes_.size())}});
  write("left_out_processes", "Processes beyond the limit, which are not profiled.",
        {{"", static_cast<double>(left_out)}});
  write("unanswered_total", "Times that a process was left out of a profile for not answering.",
        {{"", missed_cuts_}});
  write("lost_allocations_total", "Sampled allocations and frees that were lost.",
        {{"", lost_allocations_}});
  write("samples_total", "Samples that were recorded.", {{"", samples_}});
  write("dropped_samples_total", "Samples that were dropped.", dropped_);
  write("dropped_seconds_total", "Task time that the dropped samples stood for.", dropped_seconds_);
  write("listener_cpu_seconds_total", "Processor time of the threads that take the samples.",
        {{"", listener_seconds_}});
  write("listener_memory_bytes", "Memory that those threads use for it.", {{"", memory}});
  write("server_cpu_seconds_total", "Processor time of this HTTP server.",
        {{"", own_cpu_seconds()}});
  write("server_resident_memory_bytes", "Resident memory of this HTTP server.",
        {{"", own_resident_bytes()}});
  return text;
}

}  // namespace fiberscope
