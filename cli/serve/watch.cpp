#include "watch.hpp"

#include <future>

#include "analysis/kinds.hpp"
#include "base/proc_files.hpp"
#include "elf/module_cache.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

ProcessKey key_or_throw(pid_t pid) {
  if (const auto key = ProcessKey::of(pid)) return *key;
  throw UserError(fmt::format("process {} has ended", pid));
}

std::string name_of_process(pid_t pid) {
  const std::string name = read_process_file(pid, "comm");
  return name.substr(0, name.find('\n'));
}

}  // namespace

Watch::Watch(LiveTarget target, const Settings& settings, std::string mark)
    : pid_(target.pid),
      name_(name_of_process(pid_)),
      // A server inside a service must not make the calls that its filter may forbid.
      may_read_outside_(mark.empty()),
      family_(key_or_throw(pid_), std::move(mark)) {
  plan_ = {settings, &latest_cut_, [this](RecordedPart part) {
             const std::lock_guard lock(mutex_);
             parts_.push_back(std::move(part));
             changed_.notify_all();
           }};
  symbols_.open_modules = make_open_modules();
  if (cache_limit() != 0) filler_.emplace(answer_of(pid_, {}).root);
  const ProcessKey root = key_or_throw(pid_);
  feeds_[root] = std::make_shared<Feed>(root, plan_, !target.answers);
  std::thread(&Watch::digest_forever, this).detach();
}

std::vector<std::shared_ptr<Feed>> Watch::feeds() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Feed>> all;
  all.reserve(feeds_.size());
  for (const auto& entry : feeds_) all.push_back(entry.second);
  return all;
}

// Of those that cannot be asked, only forks are followed, and not every tool that a server runs.
// Only this thread changes `feeds_`.
void Watch::follow_family() {
  const Clock::time_point began = Clock::now();
  std::set<ProcessKey> silent;
  std::size_t left_out = 0;
  for (const ProcessKey& member : family_.scan()) {
    if (feeds_.contains(member)) continue;
    const bool answers = control::is_listening(member.pid);
    if (!answers) silent.insert(member);
    // A new one may be about to answer.
    const bool is_fork = may_read_outside_ && silent_before_.contains(member) &&
                         std::ranges::any_of(feeds_, [&](const auto& entry) {
                           return run_same_program(entry.first.pid, member.pid);
                         });
    if (!answers && !is_fork) continue;
    if (feeds_.size() >= kMostProcesses) {
      ++left_out;
      continue;
    }
    auto feed = std::make_shared<Feed>(member, plan_, !answers);
    const std::lock_guard lock(mutex_);
    feeds_[member] = std::move(feed);
  }
  silent_before_ = std::move(silent);
  left_out_.store(left_out);
  // So that it takes at most a thousandth of a core, unless the machine has very many processes.
  next_scan_ = began + std::clamp<Clock::duration>(1000 * (Clock::now() - began), 1s, 10s);
}

void Watch::tend() {
  // The first cut opens the modules' files before a deploy can replace them. The others bound the
  // size of a part.
  const auto longest_part = latest_cut_.load() == 0 ? 1s : 10s;
  const auto has_ended = [](const auto& entry) { return entry.second->has_ended(); };
  // Before a process that has ended is taken for the last.
  if (Clock::now() >= next_scan_ || std::ranges::any_of(feeds_, has_ended)) follow_family();

  if (const std::unique_lock idle(moment_mutex_, std::try_to_lock);
      idle && Clock::now() >= moments_expiry_) {
    moments_.reset();
  }

  const std::unique_lock work(work_mutex_, std::try_to_lock);
  const std::lock_guard lock(mutex_);
  if (!work.owns_lock() || !parts_.empty()) return;
  if (latest_cut_.load() <= 1) learn_name();
  std::erase_if(feeds_, [&](const auto& entry) {
    if (!has_ended(entry)) return false;
    metrics_.forget(entry.first);
    return true;
  });
  std::erase_if(slots_,
                [](const Slot& slot) { return slot.expiry && Clock::now() > *slot.expiry; });
  if (Clock::now() - last_cut_ >= longest_part) cut();
}

bool Watch::is_gone() { return feeds().empty(); }

void Watch::require_target() {
  const std::lock_guard lock(mutex_);
  if (std::ranges::all_of(feeds_, [](const auto& entry) { return !entry.first.is_alive(); })) {
    throw UserError(
        fmt::format("process {} ({}) has ended, and left no child to profile", pid_, name_));
  }
}

void Watch::fail_for_silence() {
  require_target();
  const auto all = feeds();
  throw UserError(all.empty() ? "the process has ended" : all.front()->trouble());
}

// With `mutex_` held. A program gets its name by an exec, and may change it.
void Watch::learn_name() {
  const auto root = feeds_.begin();
  if (root == feeds_.end() || root->first.pid != pid_) return;
  if (std::string name = name_of_process(pid_); !name.empty()) name_ = std::move(name);
}

std::string Watch::describe() {
  const std::lock_guard lock(mutex_);
  learn_name();
  return fmt::format("{}, process {}{}", name_, pid_,
                     feeds_.size() > 1 ? fmt::format(", and {} more", feeds_.size() - 1) : "");
}

bool Watch::samples_allocations() {
  // That is not known of a process until its recording has begun.
  const auto is_recording = [](const auto& feed) { return feed->is_recording(); };
  for (const auto deadline = Clock::now() + 2s;
       Clock::now() < deadline && std::ranges::none_of(feeds(), is_recording);) {
    std::this_thread::sleep_for(5ms);
  }
  return std::ranges::any_of(feeds(), [](const auto& feed) { return feed->samples_allocations(); });
}

// With `work_mutex_` held.
Profile Watch::read(const inspect::Inspection& taken) {
  Profile profile = read_with_names(taken, symbols_);
  name_tasks_by_kind(profile);
  const auto is_new = [&](const auto& entry) {
    return !cached_builds_.contains(entry.second.build_id);
  };
  if (!filler_ || std::ranges::none_of(profile.modules, is_new)) return profile;
  const auto paths = locate_modules(
      profile, {.module_files = taken.module_files, .pid = static_cast<std::uint32_t>(taken.pid)});
  for (const auto& [id, module] : profile.modules) {
    if (!cached_builds_.insert(module.build_id).second || !paths.contains(id)) continue;
    if (const auto file = ElfFile::open(paths.at(id))) filler_->offer(file->descriptor());
  }
  return profile;
}

void Watch::digest(const RecordedPart& part) {
  const std::lock_guard work(work_mutex_);
  const Profile profile = read(part.taken);
  std::vector<std::pair<Window*, CutNumber>> windows = {{&allocated_, Window::kOpen}};
  {
    const std::lock_guard lock(mutex_);
    for (Slot& slot : slots_) windows.emplace_back(&slot.window, slot.window.end());
  }
  for (const auto& [window, end] : windows) window->add(part, profile, end);
  metrics_.add(part.process, profile);
}

void Watch::digest_forever() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return !parts_.empty(); });
    const RecordedPart& part = parts_.front();
    lock.unlock();
    try {
      digest(part);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "fiberscope: a part of process %d's recording is lost: %s\n",
                   part.process.pid, printable(error.what()).c_str());
    }
    lock.lock();
    parts_.pop_front();
    changed_.notify_all();
  }
}

// With `mutex_` held.
CutNumber Watch::cut() {
  last_cut_ = Clock::now();
  return ++latest_cut_;
}

// Returns whether any process has made the cut. One that is stopped must not hold up the rest for
// longer than a scraper waits. The first names of a large program take as long as they take.
bool Watch::await(CutNumber cut, std::vector<pid_t>* silent) {
  const Clock::time_point deadline = Clock::now() + 2s;
  const auto owes = [&](const auto& entry) { return entry.second->owes_before(cut); };
  const auto has_made_it = [&](const auto& entry) {
    return entry.second->is_recording() && !owes(entry);
  };
  std::unique_lock lock(mutex_);
  while (Clock::now() < deadline && !feeds_.empty() &&
         (std::ranges::any_of(feeds_, owes) || std::ranges::none_of(feeds_, has_made_it))) {
    changed_.wait_for(lock, 5ms);
  }
  for (const auto& entry : feeds_) {
    if (silent != nullptr && owes(entry)) silent->push_back(entry.first.pid);
  }
  changed_.wait(lock, [&] {
    return std::ranges::none_of(parts_, [&](const RecordedPart& part) { return part.began < cut; });
  });
  return std::ranges::any_of(feeds_, has_made_it);
}

Watch::SlotPlace Watch::open_window(const Scrape& scrape) {
  // Such a window takes over from `allocated_`, between two parts.
  std::unique_lock work(work_mutex_, std::defer_lock);
  if (!scrape.duration) work.lock();
  const std::lock_guard lock(mutex_);
  const auto waiting = std::ranges::find_if(slots_, [&](const Slot& slot) {
    return slot.expiry && Clock::now() <= *slot.expiry && slot.kind == scrape.kind &&
           slot.client == scrape.client;
  });
  if (waiting != slots_.end()) {
    waiting->expiry.reset();
    return waiting;
  }
  return slots_.insert(slots_.end(), {scrape.duration ? Window(scrape.kind, cut()) : allocated_,
                                      scrape.client, scrape.kind});
}

Window Watch::take(SlotPlace slot) {
  const std::lock_guard work(work_mutex_);
  const std::lock_guard lock(mutex_);
  Window window = std::move(slot->window);
  slots_.erase(slot);
  return window;
}

// Of two scrapes that overlapped, only the later goes on, or the next two would overlap too.
void Watch::await_next_scrape(SlotPlace slot) {
  const std::lock_guard lock(mutex_);
  slot->expiry = Clock::now() + kLongestGap;
  for (Slot& other : slots_) {
    if (&other == &*slot || !other.expiry || other.kind != slot->kind ||
        other.client != slot->client)
      continue;
    (other.window.first() < slot->window.first() ? other : *slot).expiry = Clock::time_point();
  }
}

std::string Watch::profile(const Scrape& scrape) {
  // They bound what clients can make the server hold.
  constexpr std::size_t kMostSlots = 32;
  require_target();
  const Clock::time_point end = Clock::now() + scrape.duration.value_or(0s);
  const auto slot = open_window(scrape);
  // Even if its client has gone, or else such clients could ask for cuts without limit.
  if (scrape.duration && !await(latest_cut_.load())) {
    take(slot);
    fail_for_silence();
  }
  while (Clock::now() < end && !is_gone()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
    if (scrape.wait(std::clamp(left, 0ms, 200ms))) continue;
    take(slot);
    return {};
  }
  std::unique_lock lock(mutex_);
  const CutNumber last = cut();
  slot->window.end_at(last);
  std::optional<SlotPlace> next;
  if (scrape.kind != ProfileKind::kHeap && slots_.size() < kMostSlots) {
    next = slots_.insert(slots_.end(), {Window(scrape.kind, last), scrape.client, scrape.kind});
  }
  lock.unlock();
  std::vector<pid_t> silent;
  const bool was_cut = await(last, &silent);
  if (next) await_next_scrape(*next);

  Window window = take(slot);
  if (window.is_empty() || (!scrape.duration && !was_cut)) fail_for_silence();
  if (!silent.empty()) {
    const std::lock_guard work(work_mutex_);
    metrics_.count_missed_cuts(silent.size());
    const std::string why =
        fmt::format("process {} did not answer, and may be stopped", fmt::join(silent, ", "));
    // Its memory would seem to have been freed.
    if (scrape.kind == ProfileKind::kHeap) throw UserError(why);
    window.warn(why + ", so some of its time is left out");
  }
  return window.encode(scrape.defaults_to_live);
}

// A moment is used again for ten times as long as it took, so that clients cannot keep the
// processes walking their tasks.
std::shared_ptr<const std::vector<Profile>> Watch::moments() {
  require_target();
  const std::lock_guard one_at_a_time(moment_mutex_);
  if (moments_ && Clock::now() < moments_expiry_) return moments_;
  moments_.reset();
  std::vector<std::future<inspect::Inspection>> asked;
  for (const auto& feed : feeds())
    asked.push_back(std::async(std::launch::async, &Feed::moment, feed));
  std::vector<Profile> profiles;
  std::string trouble = "the process has ended";
  for (auto& answer : asked) {
    try {
      const inspect::Inspection taken = answer.get();
      const std::lock_guard work(work_mutex_);
      profiles.push_back(read(taken));
    } catch (const UserError& error) {
      // A child may end at any time.
      trouble = error.what();
    }
  }
  if (profiles.empty()) throw UserError(trouble);
  const std::uint64_t longest_ns =
      std::ranges::max_element(profiles, {}, &Profile::duration_ns)->duration_ns();
  moments_expiry_ = Clock::now() + std::chrono::nanoseconds(10 * longest_ns);
  return moments_ = std::make_shared<const std::vector<Profile>>(std::move(profiles));
}

std::string Watch::metrics() {
  require_target();
  std::unique_lock lock(mutex_);
  const CutNumber latest =
      Clock::now() - last_cut_ >= 1s || latest_cut_.load() == 0 ? cut() : latest_cut_.load();
  lock.unlock();
  if (!await(latest)) fail_for_silence();
  const std::lock_guard work(work_mutex_);
  return metrics_.text(left_out_.load());
}

}  // namespace fiberscope
