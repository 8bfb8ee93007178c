#include "support/seen.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/stacks.hpp"
#include "analysis/symbolize.hpp"

namespace fiberscope::test {

namespace {

bool any_has(const std::vector<std::string>& functions, std::string_view name) {
  return std::ranges::any_of(functions, [&](const std::string& function) {
    return function.find(name) != std::string::npos;
  });
}

}  // namespace

bool SeenSample::through(std::string_view name) const { return any_has(*functions, name); }

std::string SeenSample::text() const {
  std::string text = "[" + std::string(task_name) + ", " + std::string(name_of(state)) + ", " +
                     std::string(dropped() ? name_of(drop) : name_of(end)) + "]";
  for (const std::string& function : *functions) text += " < " + function.substr(0, 50);
  return text;
}

Seen::Seen(Profile profile) : whole_(std::make_shared<Whole>(Whole{std::move(profile)})) {
  symbolize(whole_->profile, {});
  Stacks stacks(whole_->profile, {});
  const auto name_frames = [&](StackId stack) {
    const auto [entry, is_new] = whole_->stacks.try_emplace(stack);
    if (is_new) {
      for (const StackFrame& frame : stacks.frames({stack})) {
        entry->second.push_back(stacks.name(frame.function));
      }
    }
    return &entry->second;
  };
  for (const Sample& sample : whole_->profile.samples) {
    (sample.dropped() ? whole_->drops : samples_)
        .push_back({sample, whole_->profile.task_name(sample.task), name_frames(sample.stack)});
  }
  for (const Marker& marker : whole_->profile.markers) name_frames(marker.stack);
  for (const Allocation& made : whole_->profile.allocations) name_frames(made.stack);
}

const std::vector<std::string>& Seen::functions(StackId stack) const {
  return whole_->stacks.at(stack);
}

bool Seen::through(StackId stack, std::string_view function) const {
  return any_has(functions(stack), function);
}

Seen Seen::where(const std::function<bool(const SeenSample&)>& keep) const {
  std::vector<SeenSample> kept;
  std::ranges::copy_if(samples_, std::back_inserter(kept), keep);
  return {whole_, std::move(kept)};
}

Seen Seen::through(std::string_view function) const {
  return where([&](const SeenSample& sample) { return sample.through(function); });
}

Seen Seen::named(std::string_view task_name) const {
  return where([&](const SeenSample& sample) { return sample.task_name == task_name; });
}

Seen Seen::in(SampleState state) const {
  return where([&](const SeenSample& sample) { return sample.state == state; });
}

Seen Seen::on(std::uint32_t worker) const {
  return where([&](const SeenSample& sample) { return sample.worker == WorkerId{worker}; });
}

Seen Seen::ending(StackEnd end) const {
  return where([&](const SeenSample& sample) { return sample.end == end; });
}

Seen Seen::in_phase(std::string_view phase) const {
  return where([&](const Sample& sample) {
    return profile().phase(sample.label_set, sample.worker) == phase;
  });
}

Seen Seen::drops() const { return {whole_, whole_->drops}; }

std::size_t Seen::task_count() const {
  std::set<TaskId> tasks;
  for (const SeenSample& sample : samples_) tasks.insert(sample.task);
  return tasks.size();
}

double Seen::ticks() const {
  double weight_ns = 0;
  for (const SeenSample& sample : samples_) weight_ns += static_cast<double>(sample.weight_ns);
  return weight_ns / static_cast<double>(profile().header.period_ns);
}

std::size_t Seen::sightings() const {
  const Seen running = in(SampleState::kRunning);
  return static_cast<std::size_t>(running.ticks()) + size() - running.size();
}

double Seen::effective_size() const {
  double sum = 0;
  double squares = 0;
  for (const SeenSample& sample : samples_) {
    const auto weight = static_cast<double>(sample.weight_ns);
    sum += weight;
    squares += weight * weight;
  }
  return sum * sum / squares;
}

std::string Seen::text() const {
  constexpr std::size_t kMostStacks = 12;
  std::map<std::string, std::size_t> counts;
  for (const SeenSample& sample : samples_) ++counts[sample.text()];
  std::multimap<std::size_t, std::string, std::greater<>> commonest;
  for (const auto& [stack, count] : counts) commonest.emplace(count, stack);
  std::string text;
  std::size_t shown = 0;
  for (const auto& [count, stack] : commonest) {
    if (++shown <= kMostStacks) text += "\n" + std::to_string(count) + " " + stack;
  }
  for (const DropReason reason : drop_reasons()) {
    if (dropped(reason) == 0) continue;
    text += "\n" + std::to_string(dropped(reason)) + " " + std::string(name_of(reason));
  }
  return text;
}

Recorded record(const Words& flags, const Words& program, const Words& environment) {
  const TempDir folder;
  const std::string path = folder / "run.fscope";
  Result result =
      fiberscope(Words{"record", "-o", path} + flags + Words{"--"} + program, environment);
  try {
    return {result, Seen::in_file(path)};
  } catch (const UserError& error) {
    throw std::runtime_error(error.what() + ("\n" + result.out + result.err));
  }
}

double share_tolerance(double share, double count) {
  return 5 * std::sqrt(share * (1 - share) / count);
}

}  // namespace fiberscope::test
