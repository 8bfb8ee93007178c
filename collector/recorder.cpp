#include "collector/recorder.hpp"

#include <algorithm>
#include <utility>

#include "base/utf8.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Each cache of what has been written is emptied at this size. That bounds its memory, and costs
// only some repeated records.
constexpr std::size_t kMostRemembered = 4096;

std::string_view as_text(std::span<const std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

StackEnd stack_end(WalkEnd end) {
  switch (end) {
    case WalkEnd::kRoot: return StackEnd::kRoot;
    case WalkEnd::kFramePointer: return StackEnd::kFramePointer;
    case WalkEnd::kDepthLimit: return StackEnd::kDepthLimit;
    case WalkEnd::kNoUnwindInfo: return StackEnd::kNoUnwindInfo;
    case WalkEnd::kUnknownCode: return StackEnd::kUnknownCode;
    case WalkEnd::kOutOfBounds: return StackEnd::kOutOfBounds;
    case WalkEnd::kMissingRegister: return StackEnd::kMissingRegister;
  }
  return StackEnd::kNoUnwindInfo;
}

// Null if the frame is in no module, or in one that has been unloaded since.
const Module* module_of(Frame frame) {
  if (frame.module_id() != 0) {
    for (const auto& module : shared_code_map::current().modules()) {
      if (module->id == frame.module_id()) return module.get();
    }
    return nullptr;
  }
  // A walk names the unloadable modules it knows. What lies at that address now may be another.
  const Module* module = shared_code_map::current().module_at(frame.address());
  return module != nullptr && !module->unloadable ? module : nullptr;
}

Location location_of(Frame frame, const Module* module) {
  if (module == nullptr) return {frame.module_id(), frame.address()};
  return {module->id,
          frame.module_id() != 0 ? frame.address_in(*module) : frame.address() - module->bias};
}

std::uint64_t hash_of(const ShortName& name) {
  std::uint64_t hash = 1;
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 4>>(name)) {
    hash = std::rotl((hash ^ word) * kGolden, 23);
  }
  return hash;
}

ModuleInfo info_of(const Module& module, Round loaded) {
  return {module.id,        module.path,        module.build_id, module.bias,  module.code.low,
          module.code.high, module.modified_ns, loaded,          std::nullopt, module.code_offset};
}

}  // namespace

Recorder::Recorder(Writer& writer)
    : writer_(writer),
      functions_(writer),
      stacks_([this](StackId caller, Frame frame) {
        const Module* module = module_of(frame);
        const Location location = location_of(frame, module);
        if (module != nullptr) functions_.describe(*module, location.address);
        return writer_.add_frame(caller, location);
      }),
      described_tasks_(std::size_t{1} << 14) {
  shared_code_map::refresh();
  describe_modules();
}

Sample Recorder::record(Sample sample, const Capture& capture, std::span<const Frame> frames,
                        bool task_is_described) {
  sample.task = capture.task.id;
  sample.drop = capture.drop;
  if (sample.task != TaskId{} && !task_is_described) describe(capture.task);
  if (sample.dropped()) {
    writer_.add(sample);
    return sample;
  }
  const auto [stack, end] = intern(capture.walk, frames);
  sample.stack = stack;
  if (sample.end == StackEnd::kRoot) sample.end = end;
  if (!capture.labels.empty()) sample.label_set = label_set_id(capture.labels);
  note_stack_use(capture);
  writer_.add(sample);
  if (tap_) tap_(sample, capture, frames.first(capture.walk.depth));
  return sample;
}

void Recorder::note_suspect(StackId stack, std::uintptr_t returns_to, std::uintptr_t entry) {
  if (suspects_.size() == kMostRemembered) suspects_.clear();
  if (stack == StackId::kEmpty || !suspects_.insert(stack).second) return;
  const auto locate = [](std::uintptr_t address) {
    const Frame frame = entry_frame(shared_code_map::current(), address);
    return location_of(frame, module_of(frame));
  };
  SuspectStack suspect{stack, returns_to != 0 ? locate(returns_to - 1) : Location{}};
  if (entry != 0) suspect.entry = locate(entry);
  writer_.add(suspect);
}

std::pair<StackId, StackEnd> Recorder::intern(const Walk& walk, std::span<const Frame> frames) {
  met_unknown_code_ |= walk.met_unknown_code;
  return {stacks_.intern(frames.first(walk.depth)), stack_end(walk.end)};
}

// The address is a hash, so that it is the same in every recording. Bit 62 puts it above all code.
Frame Recorder::named_frame(std::string_view function, std::string_view file, std::uint32_t line) {
  const std::hash<std::string_view> hash;
  const std::uint64_t mixed = ((hash(function) * kGolden) ^ hash(file)) * kGolden + line;
  const Frame frame = Frame::absolute(mixed | std::uint64_t{1} << 62);
  if (named_frames_.size() == kMostRemembered) named_frames_.clear();
  if (named_frames_.insert(frame.bits()).second) {
    writer_.add_symbol({0, frame.address()}, function.empty() ? "?" : std::string(function),
                       std::string(file), line);
  }
  return frame;
}

void Recorder::forget() {
  stacks_.forget();
  functions_.forget();
  std::ranges::fill(described_tasks_, Described{});
  deepest_ = {};
  waits_.clear();
  found_waits_.clear();
  label_sets_.clear();
  named_frames_.clear();
  suspects_.clear();
  ++epoch_;
}

void Recorder::describe(const TaskIdentity& task) {
  const Described now{task.id, task.renamed ? hash_of(task.name) + task.sticky_worker : 0};
  if (std::exchange(described_entry(task.id), now) == now) return;
  const auto sticky =
      task.sticky_worker == 0 ? std::nullopt : std::optional(WorkerId{task.sticky_worker - 1});
  writer_.add_task(task.id, task.pointer, task.name.view(), sticky, task.origin == Origin::kThread,
                   task.parent);
}

void Recorder::note_stack_use(const Capture& capture) {
  if (capture.task.origin == Origin::kThread || capture.stack_used == 0) return;
  const std::uint64_t name = hash_of(capture.task.name);
  Deepest& deepest = deepest_[name % deepest_.size()];
  if (deepest.name == name && deepest.bytes >= capture.stack_used) return;
  deepest = {name, capture.stack_used};
  writer_.add(StackUse{capture.task.id, capture.stack_used, capture.stack_size});
}

const std::string& Recorder::literal(const char* text) {
  if (const auto found = literals_.find(text); found != literals_.end()) return found->second;
  if (literals_.size() == kMostRemembered) literals_.clear();
  const auto address = reinterpret_cast<std::uintptr_t>(text);
  // A library that is not in the map yet will be soon, and then all literals are read again.
  met_unknown_code_ = true;
  for (const auto& module : shared_code_map::current().modules()) {
    const bool may_hold =
        module->unloadable && address >= module->bias && address < module->dynamic_section;
    if (may_hold && std::ranges::count(literal_owners_, module) == 0)
      literal_owners_.push_back(module);
  }
  // Read without faulting, since the library that held the literal may have been unloaded.
  std::string read =
      safe_read_string(reinterpret_cast<std::uintptr_t>(text), TailWriter::kLongestText + 1);
  read.resize(whole_characters(read, TailWriter::kLongestText));
  return literals_[text] = std::move(read);
}

void Recorder::forget_literals() {
  literals_.clear();
  waits_.clear();
  label_sets_.clear();
  literal_owners_.clear();
}

void Recorder::check_literals() {
  const auto is_loaded = [](const auto& module) { return module->still_loaded(own_memory()); };
  if (!std::ranges::all_of(literal_owners_, is_loaded)) forget_literals();
}

std::uint32_t Recorder::wait_id(const char* reason, std::uintptr_t object, TaskId holder) {
  // With the record's numbers, this fits a SmallMessage.
  constexpr std::size_t kLongestReason = 63;
  if (reason == nullptr) return 0;
  if (const auto found = waits_.find({reason, object, holder}); found != waits_.end())
    return found->second;
  if (waits_.size() == kMostRemembered) waits_.clear();
  const std::string& text = literal(reason);
  return waits_[{reason, object, holder}] =
             writer_.add(WaitInfo{std::string(cut_utf8(text, kLongestReason)), object, holder});
}

std::uint32_t Recorder::wait_id(const WaitInfo& found) {
  if (found.found == FoundWait::kNone) return 0;
  if (const auto known = found_waits_.find(found); known != found_waits_.end())
    return known->second;
  if (found_waits_.size() == kMostRemembered) found_waits_.clear();
  return found_waits_[found] = writer_.add(found);
}

std::uint32_t Recorder::label_set_id(std::span<const std::uint64_t> words) {
  if (words.empty() || (words.size() == LabelWords::kHead && words[0] == 0)) return 0;
  label_set_key_.assign(as_text(words));
  if (const auto found = label_sets_.find(label_set_key_); found != label_sets_.end())
    return found->second;
  if (label_sets_.size() == kMostRemembered) label_sets_.clear();
  return label_sets_[label_set_key_] = writer_.add(decode_label_set(words));
}

LabelSet Recorder::decode_label_set(std::span<const std::uint64_t> words) {
  LabelSet label_set;
  if (words.empty()) return label_set;
  if (words[0] != 0) label_set.phase = literal(reinterpret_cast<const char*>(words[0]));
  for (const std::uint64_t zone : words.subspan(LabelWords::kHead, words[1])) {
    label_set.zones.push_back(literal(reinterpret_cast<const char*>(zone)));
  }
  for_each_label(as_text(words.subspan(LabelWords::kHead + words[1])),
                 [&](std::string_view key, std::string_view value) {
                   label_set.labels.emplace_back(key, value);
                 });
  std::ranges::sort(label_set.labels);
  return label_set;
}

void Recorder::follow_modules(Round round, Clock::time_point now) {
  round_ = round;
  // Another recording may have refreshed them.
  if (modules_version_ != shared_code_map::version()) describe_modules();
  if (now >= (met_unknown_code_ ? earliest_refresh_ : latest_refresh_)) refresh_modules();
}

bool Recorder::learn_new_code() {
  return (shared_code_map::lacks_a_load() || Clock::now() >= earliest_refresh_) &&
         refresh_modules();
}

bool Recorder::refresh_modules() {
  const Clock::time_point began = Clock::now();
  const bool changed = shared_code_map::refresh();
  if (changed) describe_modules();
  met_unknown_code_ = false;
  // Generated code is unknown for ever, and must not turn every round into a search.
  const Clock::time_point now = Clock::now();
  // So a refresh waits 20 times as long as the last took, which keeps it to 5% of the time.
  earliest_refresh_ = now + std::min<Clock::duration>(20 * (now - began), 100ms);
  latest_refresh_ = now + 100ms;
  return changed;
}

void Recorder::describe_modules() {
  modules_version_ = shared_code_map::version();
  forget_literals();
  std::map<std::uint32_t, ModuleInfo> present;
  for (const auto& module : shared_code_map::current().modules()) {
    if (auto known = modules_.extract(module->id)) {
      present.insert(std::move(known));
    } else {
      writer_.add(present[module->id] = info_of(*module, round_));
    }
  }
  for (auto& [id, gone] : modules_) {
    functions_.note_unloaded(id);
    gone.unloaded = round_;
    writer_.add(gone);
  }
  modules_ = std::move(present);
}

std::size_t Recorder::memory_bytes() const {
  std::size_t bytes = stacks_.memory_bytes() + functions_.memory_bytes() +
                      described_tasks_.size() * sizeof(Described) + sizeof(CodeMap);
  for (const auto& module : shared_code_map::current().modules()) {
    if (module->unloadable) bytes += module->tables.image.size();  // Only these are copies.
  }
  return bytes;
}

}  // namespace fiberscope
