// Keeps a family of processes under one continuous recording each, and serves every scrape from
// those. Only a task profile has a process do more.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>

#include "../record/cache_filler.hpp"
#include "metrics.hpp"
#include "profiles.hpp"

namespace fiberscope {

// Any thread may call its members, which throw UserError when no process can be profiled. It is for
// a process that ends by _exit, and so is never destroyed.
class Watch {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kMostProcesses = 64;
  // A scrape that comes this soon after the same client's last begins where that one ended.
  static constexpr std::chrono::seconds kLongestGap{2};

  struct Scrape {
    ProfileKind kind = ProfileKind::kCpu;
    std::optional<Clock::duration>
        duration;  // A heap profile without one is of all the time so far.
    bool defaults_to_live = false;
    std::string client;
    // Waits about that long. Returns false if the client has gone.
    std::function<bool(std::chrono::milliseconds)> wait;
  };

  // `mark` is as for Family.
  Watch(LiveTarget target, const Settings& settings, std::string mark);

  // Call it a few times a second, from one thread.
  void tend();
  [[nodiscard]] bool is_gone();
  void require_target();
  // "server, process 12, and 3 more".
  [[nodiscard]] std::string describe();
  [[nodiscard]] bool samples_allocations();

  // A pprof file, or nothing if the client has gone.
  std::string profile(const Scrape& scrape);
  std::shared_ptr<const std::vector<Profile>> moments();
  std::string metrics();

 private:
  struct Slot {
    Window window;
    std::string client;
    ProfileKind kind;
    std::optional<Clock::time_point> expiry;  // Set while it waits for its client's next scrape.
  };
  using SlotPlace = std::list<Slot>::iterator;

  void follow_family();
  void learn_name();
  std::vector<std::shared_ptr<Feed>> feeds();
  [[noreturn]] void digest_forever();
  void digest(const RecordedPart& part);
  Profile read(const inspect::Inspection& taken);
  CutNumber cut();
  bool await(CutNumber cut, std::vector<pid_t>* silent = nullptr);
  void await_next_scrape(SlotPlace slot);
  SlotPlace open_window(const Scrape& scrape);
  Window take(SlotPlace slot);
  [[noreturn]] void fail_for_silence();

  pid_t pid_;
  std::string name_;
  bool may_read_outside_;
  Family family_;
  std::set<ProcessKey> silent_before_;  // Of the family, at the last scan.
  std::atomic<std::size_t> left_out_ = 0;
  Feed::Plan plan_;
  Clock::time_point next_scan_;
  std::atomic<CutNumber> latest_cut_ = 0;

  // Whoever takes both takes this one first. It is held while a part is named and added up.
  std::mutex work_mutex_;
  SymbolOptions symbols_;
  std::set<std::string> cached_builds_;
  std::optional<CacheFiller> filler_;
  Metrics metrics_;
  Window allocated_{ProfileKind::kHeap, 0};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<ProcessKey, std::shared_ptr<Feed>> feeds_;
  std::deque<RecordedPart> parts_;  // The first stays until it has been added up.
  std::list<Slot> slots_;           // Only a holder of both locks removes one.
  Clock::time_point last_cut_ = Clock::now();

  std::mutex moment_mutex_;  // A process makes only a few recordings at once.
  std::shared_ptr<const std::vector<Profile>> moments_;
  Clock::time_point moments_expiry_;
};

}  // namespace fiberscope
