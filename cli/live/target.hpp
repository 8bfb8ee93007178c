// A live process, as --pid names it.
#pragma once

#include "../record/output_claim.hpp"
#include "analysis/symbolize.hpp"
#include "control/ask.hpp"
#include "inspect/inspector.hpp"

namespace fiberscope {

struct LiveTarget {
  pid_t pid = 0;
  bool answers = false;  // On its control socket. Any other is read from outside.
};

// The process itself or, if that is a `fiberscope record`, its program. Throws UserError.
LiveTarget find_target(pid_t pid);
// The same, for a command that only a process with a control socket can serve.
pid_t find_prepared_target(pid_t pid);

// What a process sent over its socket, with the way to its files from here.
inspect::Inspection answer_of(pid_t pid, std::string recording);
// Every task of this moment. Throws UserError.
inspect::Inspection take_moment(LiveTarget target);

// Makes recordings of a live process, in whichever way it allows. Throws UserError.
class LiveRecorder {
 public:
  explicit LiveRecorder(LiveTarget target);

  inspect::Inspection record(const control::Request& request,
                             const std::function<bool()>& is_interrupted);
  [[nodiscard]] bool has_ended() const;

 private:
  LiveTarget target_;
  std::optional<inspect::ProcessSampler> sampler_;
};

// With its names, and its verdicts on tasks that may have finished.
Profile read_with_names(const inspect::Inspection& taken, SymbolOptions symbols);
// `profile` is what read_with_names() made of it. The file then needs the program's no longer.
void save_recording(const inspect::Inspection& taken, const Profile& profile, OutputClaim& claim);

// From now on, SIGINT and SIGTERM only make the function that it returns say true.
std::function<bool()> catch_interrupts();

}  // namespace fiberscope
