// The file: what is written is read, and what is damaged is said.
#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>
#include <random>

#include "recording/format/writer.hpp"
#include "recording/profile.hpp"
#include "recording/thread_mask.hpp"
#include "recording/time_range.hpp"

namespace fiberscope {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::uint64_t kPeriod = 1000;

// A seeded run of every kind of sample, with its own account of them.
struct MadeUp {
  explicit MadeUp(unsigned seed, std::uint64_t limit = UINT64_MAX) {
    std::mt19937_64 random(seed);
    MemorySink sink;
    Round round = 0;
    Writer writer(sink, {.period_ns = kPeriod}, limit, [&] {
      return Status{.cycles = Cycles{round * 3000}, .time_ns = round * kPeriod};
    });
    writer.add(RunInfo{.command = {"made", "up"}, .requested_hz = 1e6});
    std::vector<StackId> stacks = {StackId::kEmpty};
    std::map<TaskId, std::size_t> open;
    for (; round < 400; ++round) {
      writer.advance_to(round + 1);
      const TaskId task{1 + random() % 8};
      if (open.erase(task) != 0) writer.close(task, round);
      for (const auto& entry : open) ++samples[entry.second].ticks;
      stacks.push_back(writer.add_frame(stacks[random() % stacks.size()], {1, round}));
      Sample sample{.cycles = Cycles{round * 3000 + 1}, .round = round, .task = task};
      switch (random() % 3) {
        case 0: sample.drop = DropReason::kMidSwitch; break;
        case 1: sample.worker = WorkerId{70}; break;
        default: sample.open = true, open[task] = samples.size();
      }
      if (!sample.dropped()) sample.stack = stacks.back();
      writer.add(samples.emplace_back(sample));
      if (round % 20 == 19) writer.flush();
    }
    writer.flush(true);
    bytes = sink.contents();
  }

  [[nodiscard]] std::uint64_t weight_ns() const {
    std::uint64_t ticks = 0;
    for (const Sample& sample : samples) ticks += sample.ticks;
    return ticks * kPeriod;
  }

  // Nothing that is read may differ from what was written.
  void expect_subset(const Profile& profile) const {
    for (const Sample& read : profile.samples) {
      const Sample& written = samples.at(read.round);
      ASSERT_TRUE(read.cycles == written.cycles && read.task == written.task &&
                  read.worker == written.worker && read.drop == written.drop &&
                  read.ticks <= written.ticks);
      if (read.dropped() || read.end == StackEnd::kFileDamaged) continue;
      ASSERT_EQ(profile.node(read.stack).location.address, read.round);
    }
  }

  std::vector<Sample> samples;
  std::string bytes;
};

std::uint64_t whole_weight(const Profile& profile) {
  return profile.counts.recorded_weight_ns + profile.counts.all_dropped().weight_ns;
}

TEST(File, GivesBackWhatWasWritten) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const MadeUp made(seed);
    const Profile profile = read_profile(made.bytes);
    made.expect_subset(profile);
    EXPECT_EQ(profile.samples.size(), made.samples.size());
    EXPECT_EQ(whole_weight(profile), made.weight_ns());
    EXPECT_TRUE(profile.finished());
    EXPECT_EQ(profile.time_ns(Cycles{4500}), 1500U);
  }
}

TEST(File, AccountsForEverythingBeyondItsLimit) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const std::uint64_t limit = 4096 + 211 * seed;
    const MadeUp made(seed, limit);
    const Profile profile = read_profile(made.bytes);
    made.expect_subset(profile);
    EXPECT_LE(made.bytes.size(), limit);
    EXPECT_GT(profile.counts[DropReason::kBufferFull].count, 0U);
    EXPECT_EQ(profile.counts.attempted, made.samples.size());
    EXPECT_EQ(whole_weight(profile), made.weight_ns());
  }
}

TEST(File, CutAnywhereGivesEveryWholeChunk) {
  const MadeUp made(1);
  std::size_t samples_before = 0;
  for (std::size_t size = kHeaderBytes; size < made.bytes.size(); size += 13) {
    const Profile profile = read_profile(std::string_view(made.bytes).substr(0, size));
    made.expect_subset(profile);
    EXPECT_FALSE(profile.finished());
    EXPECT_LT(profile.unreadable_bytes, 1000U);
    EXPECT_GE(profile.samples.size(), std::exchange(samples_before, profile.samples.size()));
  }
  EXPECT_GE(samples_before, 380U);
}

TEST(File, DamagedAnywhereLosesOneChunkAndCountsIt) {
  const MadeUp made(2);
  // The first bytes say what kind of file it is.
  for (std::size_t at = 12; at < made.bytes.size(); at += 29) {
    std::string bytes = made.bytes;
    bytes[at] = static_cast<char>(bytes[at] ^ 0x41);
    const Profile profile = read_profile(bytes);
    made.expect_subset(profile);
    EXPECT_GT(profile.unreadable_bytes, 0U);
    EXPECT_GE(profile.samples.size(), 380U);
    EXPECT_EQ(profile.samples.size() + profile.counts[DropReason::kFileDamaged].count, 400U);
  }
}

TEST(File, SaysWhatItIsWhenItCannotBeRead) {
  const auto refusal = [](const char* text) { return ThrowsMessage<UserError>(HasSubstr(text)); };
  EXPECT_THAT([] { read_profile(""); }, refusal("empty"));
  EXPECT_THAT([] { read_profile(MadeUp(1).bytes.substr(0, 20)); }, refusal("truncated"));
  EXPECT_THAT([] { read_profile(encode_header({.version = kFormatVersion + 1})); },
              refusal("upgrade fiberscope"));
}

TEST(File, SkipsRecordsOfALaterReleaseAndAbsurdSizes) {
  std::string bytes = MadeUp(3).bytes;
  std::string payload;
  protozero::pbf_writer(payload).add_string(999, "from the future");
  append_chunk(bytes, payload);
  EXPECT_EQ(read_profile(bytes).unreadable_bytes, 0U);

  // Each claims the largest size that is allowed, or more, and would cost a checksum over it.
  for (int i = 0; i < 500'000; ++i) {
    (bytes += kChunkMagic) += std::string_view(i % 2 == 0 ? "\0\0\x40\0abcd" : "\0\0\0\x7f!!!!", 8);
  }
  const Profile profile = read_profile(bytes);
  EXPECT_EQ(profile.samples.size(), 400U);
  EXPECT_EQ(profile.unreadable_bytes, 500'000 * kChunkOverhead);
}

TEST(File, GivesSamplesInCycleClockOrderHoweverTheyWereWritten) {
  for (const std::uint64_t disorder : {20U, 100'000U}) {
    std::mt19937_64 random(disorder);
    MemorySink sink;
    Writer writer(sink, {.period_ns = kPeriod}, UINT64_MAX, [] { return Status{}; });
    for (Round round = 0; round < 2000; ++round) {
      writer.add(Sample{.cycles = Cycles{round * 5 + random() % disorder}, .round = round});
    }
    writer.flush(true);
    const Profile profile = read_profile(sink.contents());
    EXPECT_EQ(profile.samples.size(), 2000U);
    EXPECT_TRUE(std::ranges::is_sorted(profile.samples, {}, [](const Sample& sample) {
      return std::pair(sample.cycles, sample.round);
    }));
  }
}

TEST(File, ASampleStandsForAtLeastOneTick) {
  std::string bytes = encode_header({.period_ns = kPeriod});
  append_chunk(bytes, std::string_view("\x0a\x02\x48\x00", 4));
  EXPECT_EQ(read_profile(bytes).counts.recorded_weight_ns, kPeriod);
}

TEST(File, CutsALongNameBetweenCharacters) {
  std::string name;
  for (int i = 0; i < 200; ++i) name += "é";
  MemorySink sink;
  Writer writer(sink, {.period_ns = kPeriod}, UINT64_MAX, [] { return Status{}; });
  writer.add(Marker{{}, name});
  writer.flush(true);
  EXPECT_EQ(read_profile(sink.contents()).markers.at(0).name, name.substr(0, 254));
}

TEST(Clip, KeepsTheWeightOfTheRoundsThatStay) {
  using testing::FieldsAre;
  // Rounds 10 to 13, which weigh 503 ns more than their periods.
  const auto clipped = [](bool open, TimeRange rounds) {
    Sample sample{.round = 10, .ticks = 4, .weight_ns = 4503, .open = open};
    const bool stays = clip(sample, rounds, kPeriod);
    return std::tuple(stays, sample.round, sample.ticks, sample.weight_ns);
  };
  EXPECT_THAT(clipped(false, {10, 14}), FieldsAre(true, 10, 4, 4503));
  EXPECT_THAT(clipped(false, {11, 13}), FieldsAre(true, 11, 2, 2250));
  EXPECT_THAT(clipped(true, {0, 12}), FieldsAre(true, 10, 2, 2503));
  EXPECT_THAT(clipped(true, {11, 99}), FieldsAre(true, 11, 3, 3000));
  EXPECT_FALSE(std::get<0>(clipped(true, {14, 99})));
  EXPECT_FALSE(std::get<0>(clipped(false, {0, 10})));
}

TEST(File, UsesTheChecksumOfZlib) { EXPECT_EQ(crc32("123456789"), 0xcbf43926U); }

std::vector<std::uint32_t> selected_by(const char* text) {
  std::vector<std::uint32_t> ids;
  for (std::uint32_t id = 0; id < 100; ++id) {
    if (ThreadMask(text).contains(WorkerId{id}, id == 9 ? "io-1" : id == 8 ? "7up" : "cpu")) {
      ids.push_back(id);
    }
  }
  return ids;
}

TEST(Mask, SelectsByIdRangeBitsAndName) {
  using testing::ElementsAre;
  EXPECT_THAT(selected_by("1"), ElementsAre(1));
  EXPECT_THAT(selected_by(" 0, 2 - 5"), ElementsAre(0, 2, 3, 4, 5));
  EXPECT_THAT(selected_by("0X2D"), ElementsAre(0, 2, 3, 5));
  EXPECT_THAT(selected_by("0x10000000000000001"), ElementsAre(0, 64));
  EXPECT_THAT(selected_by("io-*,3"), ElementsAre(3, 9));
  EXPECT_THAT(selected_by("name:7up"), ElementsAre(8));
}

TEST(Mask, RefusesWhatIsNone) {
  for (const char* text :
       {"", ",", "1,", "-1", "2-", "5-2", "1.5", "0x", "0x0", "0xg", "4294967296"}) {
    EXPECT_THROW(ThreadMask{text}, UserError) << text;
  }
}

}  // namespace
}  // namespace fiberscope
