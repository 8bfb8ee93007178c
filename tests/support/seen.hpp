// What a recording saw, in a form that is easy to ask questions of.
#pragma once

#include <functional>
#include <memory>

#include "recording/profile.hpp"
#include "support/process.hpp"

namespace fiberscope::test {

struct SeenSample : Sample {
  std::string_view task_name;
  const std::vector<std::string>* functions = nullptr;  // Leaf first.

  // Whether some function's name has this in it.
  [[nodiscard]] bool through(std::string_view name) const;
  [[nodiscard]] std::string text() const;
};

// A set of samples. Subsets share the recording.
class Seen {
 public:
  explicit Seen(Profile profile);
  static Seen in_file(const std::string& path) { return Seen(read_profile_file(path)); }

  [[nodiscard]] const Profile& profile() const { return whole_->profile; }
  [[nodiscard]] std::uint64_t dropped(DropReason reason) const {
    return profile().counts[reason].count;
  }

  [[nodiscard]] Seen where(const std::function<bool(const SeenSample&)>& keep) const;
  [[nodiscard]] Seen through(std::string_view function) const;
  [[nodiscard]] Seen named(std::string_view task_name) const;
  [[nodiscard]] Seen in(SampleState state) const;
  [[nodiscard]] Seen on(std::uint32_t worker) const;
  [[nodiscard]] Seen ending(StackEnd end) const;
  [[nodiscard]] Seen in_phase(std::string_view phase) const;
  // The sets above hold recorded samples only.
  [[nodiscard]] Seen drops() const;

  [[nodiscard]] auto begin() const { return samples_.begin(); }
  [[nodiscard]] auto end() const { return samples_.end(); }
  [[nodiscard]] std::size_t size() const { return samples_.size(); }
  [[nodiscard]] std::size_t task_count() const;
  // The weight, in periods.
  [[nodiscard]] double ticks() const;
  // What size() would be with a listener that is never late: one for each tick of running, and one
  // for each wait.
  [[nodiscard]] std::size_t sightings() const;
  // How many samples of equal weight would tell as much as these.
  [[nodiscard]] double effective_size() const;
  // These two are for the stack of any sample, marker or allocation.
  [[nodiscard]] bool through(StackId stack, std::string_view function) const;
  [[nodiscard]] const std::vector<std::string>& functions(StackId stack) const;
  // The commonest stacks and the drops, for a failure's message.
  [[nodiscard]] std::string text() const;

 private:
  struct Whole {
    Profile profile;
    std::map<StackId, std::vector<std::string>> stacks;
    std::vector<SeenSample> drops;
  };
  Seen(std::shared_ptr<Whole> whole, std::vector<SeenSample> samples)
      : whole_(std::move(whole)), samples_(std::move(samples)) {}

  std::shared_ptr<Whole> whole_;
  std::vector<SeenSample> samples_;
};

struct Recorded {
  Result result;
  Seen seen;
};
// Runs `fiberscope record`. Throws if that leaves no recording.
Recorded record(const Words& flags, const Words& program, const Words& environment = {});

// How far a share that was estimated from `count` samples may lie from the true one: five standard
// deviations, which chance exceeds once in two million runs.
double share_tolerance(double share, double count);

}  // namespace fiberscope::test
