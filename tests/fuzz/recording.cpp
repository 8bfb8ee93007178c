// A libFuzzer target for the file format. The input is read as a file, and as the payloads of
// chunks that have good checksums. It is also played as a run of samples through the writer and the
// reader.
#include <cstdlib>
#include <set>

#include "recording/format/writer.hpp"
#include "recording/profile.hpp"

using namespace fiberscope;

namespace {

// What the reports rely on.
void check(const Profile& profile) {
  bool sound = profile.header.period_ns != 0;
  for (std::size_t id = 1; id < profile.nodes.size(); ++id) {
    sound = sound && static_cast<std::size_t>(profile.nodes[id].caller) < id;
  }
  std::uint64_t last_ns = 0;
  for (const Sample& sample : profile.samples) {
    const std::uint64_t time_ns = profile.time_ns(sample.cycles);
    sound = sound && static_cast<std::size_t>(sample.stack) < profile.nodes.size() &&
            sample.ticks != 0 && time_ns >= last_ns && !name_of(sample.state).empty();
    last_ns = time_ns;
  }
  for (const auto& entry : profile.symbols.frames) {
    for (const SourceFrame& frame : entry.second) {
      sound = sound && std::max(frame.function, frame.file) < profile.symbols.text_count();
    }
  }
  if (!sound) std::abort();
}

// A recording with one round for each byte of the input, and its own account of what went into it.
class PlayedRun {
 public:
  static constexpr std::uint64_t kPeriod = 1000;

  PlayedRun(std::string_view input, std::uint64_t limit_bytes)
      : writer_(sink_, {.period_ns = kPeriod}, limit_bytes, [] { return Status{}; }) {
    Round round = 0;
    for (const char byte : input) play(static_cast<unsigned char>(byte), round++);
    writer_.flush(true);
  }

  [[nodiscard]] std::string file() const { return sink_.contents(); }

  std::uint64_t attempts = 0;
  std::uint64_t weight_ns = 0;

 private:
  // Three bits choose what happens, three the task, and two how many ticks it takes.
  void play(unsigned byte, Round round) {
    const TaskId task{1 + (byte >> 3 & 7)};
    const std::uint64_t ticks = 1 + (byte >> 6);
    writer_.advance_to(round + 1);
    if (parked_.erase(task) != 0) writer_.close(task, round);
    Sample sample{.cycles = Cycles{round}, .round = round, .ticks = ticks, .task = task};
    switch (byte & 7) {
      case 0: writer_.flush(); break;
      case 1:  // Each tick of a drop is a lost attempt.
        sample.drop = DropReason::kMissedTick;
        add(sample, ticks, ticks * kPeriod);
        break;
      case 2:
        sample.weight_ns = byte;
        add(sample, 1, byte);
        break;
      case 3:  // It turns into a drop, but stays one attempt.
        add(sample, 1, ticks * kPeriod);
        writer_.retract(sample);
        break;
      case 4:
      case 5:  // It weighs one period in this round and in each until it is closed.
        sample.ticks = 1;
        sample.open = true;
        add(sample, 1, 0);
        parked_.insert(task);
        break;
      default: add(sample, 1, ticks * kPeriod);
    }
    weight_ns += parked_.size() * kPeriod;
  }

  void add(const Sample& sample, std::uint64_t its_attempts, std::uint64_t its_weight_ns) {
    writer_.add(sample);
    attempts += its_attempts;
    weight_ns += its_weight_ns;
  }

  MemorySink sink_;
  Writer writer_;
  std::set<TaskId> parked_;
};

// All that went in comes out as recorded or as dropped, also when the file fills up.
void check_nothing_vanishes(std::string_view input, std::uint64_t limit_bytes) {
  const PlayedRun run(input, limit_bytes);
  const Counts counts = read_profile(run.file()).counts;
  const Loss dropped = counts.all_dropped();
  if (counts.recorded + dropped.count != run.attempts) std::abort();
  if (counts.recorded_weight_ns + dropped.weight_ns != run.weight_ns) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string framed = encode_header({.period_ns = 1000});
  append_chunk(framed, input.substr(0, size / 2));
  append_chunk(framed, input.substr(size / 2));
  append_chunk(framed, input);
  std::string bad_header = framed;
  bad_header[kHeaderBytes - 1] ^= 1;
  for (const std::string_view file : {std::string_view(framed), {bad_header}, input}) {
    try {
      check(read_profile(file));
    } catch (const UserError&) {
      continue;
    }
  }
  check_nothing_vanishes(input, UINT64_MAX);
  // A sample takes over eight bytes, so this is full about halfway.
  check_nothing_vanishes(input, kHeaderBytes + 4 * size);
  return 0;
}
