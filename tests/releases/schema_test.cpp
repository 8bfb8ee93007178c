// recording.proto is the format, as judged by protoc, which shares no code with fiberscope.
#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "record_kinds.hpp"
#include "recording/format/writer.hpp"
#include "recording/profile.hpp"
#include "recording/settings.hpp"
#include "support/process.hpp"

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;

// `action` is "decode" or "encode".
std::string protoc(const std::string& action, const std::string& type, const std::string& input) {
  const TempDir folder;
  write_file(folder / "input", input);
  const std::string schemas = SOURCE_DIR "/recording/format";
  const Result result = run({"/bin/sh", "-c", R"(protoc "$1" -I "$2" recording.proto <"$3")", "sh",
                             "--" + action + "=fiberscope." + type, schemas, folder / "input"});
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(result.err, "");
  return result.out;
}

// protoc prints a field by its number if the schema lacks it, or gives it another wire type, or
// lacks the value in its enum.
Words unknown_fields_in(const std::string& text) {
  Words unknown;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (std::isdigit(static_cast<unsigned char>(line[0])) != 0) unknown.push_back(line);
  }
  return unknown;
}

std::set<std::uint32_t> all_kinds() {
  std::set<std::uint32_t> kinds;
  for (const RecordKind kind : kRecordKinds) kinds.insert(static_cast<std::uint32_t>(kind));
  return kinds;
}

// In protoc's own layout, so that texts can be compared.
std::string reprinted(const std::string& type, const std::string& text) {
  return protoc("decode", type, protoc("encode", type, text));
}

TEST(Schema, DecodesEveryKindThatRealRunsWrite) {
  const TempDir folder;
  const Result killed = run({built("old-program"), folder / "ring", "killed"});
  ASSERT_EQ(killed.status, 128 + SIGTERM) << killed;
  // It announces nothing, so it leaves switch routines, suspect stacks and verdicts. It is
  // stripped, so it leaves a note.
  const Result silent = fiberscope({"record", "--all-tasks", "--trace", "-o", folder / "silent",
                                    "--", built("launchers-stripped"), "pooled"});
  ASSERT_EQ(silent.status, 0) << silent;
  // A signal leaves an ending.
  fiberscope({"record", "--all-tasks", "-o", folder / "shell", "--", "/bin/sh", "-c",
              "sleep 0.5; kill $$"});

  std::string payloads;
  for (const char* name : {"ring", "silent", "shell"}) {
    payloads += payloads_of(read_file(folder / name));
  }
  EXPECT_EQ(kinds_in(payloads), all_kinds());
  EXPECT_THAT(unknown_fields_in(protoc("decode", "Chunk", payloads)), testing::IsEmpty());
}

TEST(Schema, DecodesEachKeptRecording) {
  std::size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/tests/releases")) {
    if (file.path().extension() != ".fscope") continue;
    const std::string text = protoc("decode", "Chunk", payloads_of(read_file(file.path())));
    EXPECT_THAT(text, testing::HasSubstr("sample {")) << file;
    EXPECT_THAT(unknown_fields_in(text), testing::IsEmpty()) << file;
    ++count;
  }
  EXPECT_GE(count, 3U);
}

// A recording with a value in every field, which every_field.txtpb has in the schema's words.
std::string write_every_field() {
  const WorkerId worker{3};
  const TaskId task{40};
  MemorySink sink;
  Status status;
  Writer writer(sink, {.period_ns = 1000}, UINT64_MAX, [&] { return status; });
  writer.add(RunInfo{{"a", "b"}, 2, 2.0, true, true, "0-3", "suspend", "down", "tsc", 9, 11});
  writer.add(ModuleInfo{1, "/lib", "id", 4, 5, 6, -7, 8, 0, 10});
  writer.add(LoadedFunction{1, 2, 3, "f"});
  writer.add(WorkerInfo{worker, 2, "io", 4, true, true});
  writer.add_task(task, 64, "t", worker, true, TaskId{30});
  const StackId stack = writer.add_frame(StackId::kEmpty, {1, 16});
  writer.add_spawn_stack(task, stack);
  writer.add(StackUse{task, 2, 3});
  writer.add(EntryStack{task, stack, true});
  const std::uint32_t wait = writer.add(WaitInfo{"lock", 3, TaskId{4}, FoundWait::kJoin, worker});
  const std::uint32_t label_set = writer.add(LabelSet{"gc", {"z"}, {{"k", "v"}}});
  writer.advance_to(9);
  const Sample sample{Cycles{100},
                      2,
                      3,
                      4000,
                      task,
                      stack,
                      worker,
                      wait,
                      label_set,
                      12,
                      SampleState::kParked,
                      StackEnd::kDepthLimit,
                      DropReason::kMidSwitch,
                      true,
                      false,
                      true,
                      true,
                      true,
                      true,
                      true,
                      false,
                      true,
                      true,
                      14};
  writer.add(sample);
  writer.retract(sample);
  writer.add(Sample{.cycles = Cycles{90}, .round = 1, .task = TaskId{39}, .open = true});
  writer.close(worker, 7);
  writer.close(TaskId{39}, 8);
  writer.add(TraceEvent{Cycles{5}, task, TaskId{6}, worker, wait, TraceEvent::Kind::kWake});

  const auto at = [&](std::uint64_t cycles, std::uint64_t in_task) {
    return EventOrigin{Cycles{cycles}, TaskId{in_task}, worker,
                       label_set,      stack,           StackEnd::kUnknownCode};
  };
  writer.add_symbol({1, 16}, "f", "f.c", 12);
  writer.add(Marker{at(50, 40),
                    "m",
                    Cycles{58},
                    worker,
                    {{"i", std::int64_t{-1}}, {"n", 2.0}, {"b", true}, {"s", std::string("x")}}});
  writer.add(Allocation{at(45, 41), 7, 8, 9, true});
  writer.add(Free{at(60, 39), 5});
  writer.add_counter("c", {Cycles{70}, 2.0});
  writer.add_window(1, 2);
  writer.add(SwitchRoutine{1, "/lib", 3, 4, "jump", "swap", "redirected", "why"});
  SuspectStack suspect{stack, {2, 3}, Location{4, 5}, SuspectStack::Verdict::kFinished, 1};
  writer.add(suspect);
  status = {Cycles{1}, 2, 0, 4, 0, 6, 7, 8, 9, 10, 11, false, 13, 14, 15, 16, 17, true, true};
  status.from_outside = status.from_registry = status.were_switching = true;
  std::tie(status.scans, status.unread_bytes, status.modules_missing) = std::tuple(25U, 26U, 27U);
  writer.flush(true);

  SymbolTable symbols;
  symbols.notes = {"stripped"};
  symbols.frames[{2, 3}] = {{symbols.intern("g"), symbols.intern("g.c"), 5, 4}};
  symbols.unlocks[{2, 3}] = 6;
  return sink.contents() + encode_symbols(symbols) + encode_verdicts({suspect}) + encode_ending(9);
}

TEST(Schema, GivesEachFieldTheValueThatWasWritten) {
  const std::string payloads = payloads_of(write_every_field());
  EXPECT_EQ(kinds_in(payloads), all_kinds());
  EXPECT_EQ(protoc("decode", "Chunk", payloads),
            reprinted("Chunk", read_file(SOURCE_DIR "/tests/releases/every_field.txtpb")));
}

// The writer and the reader follow a changed number together. Kept recordings catch that for the
// other kinds.
TEST(Schema, KeepsTheNumbersOfRecordsAboutSwitches) {
  const std::string bytes =
      "\xc2\x01\x15\x08\x01\x12\x01m\x18\x03\x20\x04\x2a\x01n\x32\x01k\x3a\x01h\x42\x01r"
      "\xca\x01\x0a\x08\x01\x10\x02\x18\x03\x20\x04\x28\x05"
      "\xd2\x01\x04\x08\x01\x10\x02";
  EXPECT_EQ(protoc("encode", "Chunk", R"(
    switch_routine { id: 1 module: "m" address: 3 size: 4 name: "n" kind: "k" how: "h" reason: "r" }
    suspect_stack { stack: 1 return_module: 2 return_address: 3 entry_module: 4 entry_address: 5 }
    verdict { stack: 1 verdict: VERDICT_KIND_FINISHED })"),
            bytes);
}

// No value that 69afefb had is its default.
Settings unusual_settings() {
  return {2,        ThreadMask("1,io-*"),
          true,     true,
          true,     false,
          true,     true,
          true,     8,
          0.5,      5000,
          SIGWINCH, false,
          15};
}

// 2.0 and 0.5 as the bits of doubles.
constexpr const char* kUnusualSettings = R"(
  threads: "1,io-*" rate_hz: 0x4000000000000000 all_tasks: true skip_stale_sticky: true
  capture_inline: true shuffle: true max_depth: 8 task_budget: 0x3fe0000000000000 limit_bytes: 5000
  signal: 28 trace: true spawn_stacks: true markers: false alloc_interval: 15)";

TEST(Requests, OnTheSocketAreThoseOfEarlierReleases) {
  using namespace std::string_literals;
  // As commit 69afefb encodes it.
  const std::string old =
      "\x08\x07\x18\x80\x80\x80\x80\x80\x80\x80\x80\x40\x20\x01\x28\x01\x30\x01\x38\x01"
      "\x40\x08\x48\x80\x80\x80\x80\x80\x80\x80\xf0\x3f\x50\x88\x27\x58\x1c\x60\x01\x68"
      "\x01\x70\x00\x78\x0f\x12\x06\x31\x2c\x69\x6f\x2d\x2a"s;
  const std::string expected = reprinted("ControlRequest", "duration_ns: 7 "s + kUnusualSettings);
  EXPECT_EQ(protoc("decode", "ControlRequest", old), expected);
  const std::string today = expected + "capture_timer: false\n";
  EXPECT_EQ(protoc("decode", "ControlRequest", ControlRequest{unusual_settings(), 7ns}.encode()),
            today);
  EXPECT_EQ(protoc("decode", "ControlRequest", ControlRequest::decode(old).encode()), today);
}

TEST(Requests, InTheEnvironmentAlsoCarryHowToKeepTheRecording) {
  RecordRequest sent{unusual_settings(), true, 42, "/a b/\xff.fscope"};
  sent.settings.ring_bytes = 1 << 20;
  sent.settings.snapshot_gap_ns = 0;
  sent.settings.run = UINT64_MAX;
  const std::string text = sent.encode();
  EXPECT_EQ(text.find('\0'), std::string::npos);

  const RecordRequest got = RecordRequest::decode(text);
  EXPECT_EQ(got.path, sent.path);
  EXPECT_EQ(got.first_pid, 42);
  EXPECT_EQ(got.settings.ring_bytes, 1U << 20);
  EXPECT_EQ(got.settings.snapshot_gap_ns, 0U);
  EXPECT_EQ(got.settings.run, UINT64_MAX);
  EXPECT_EQ(protoc("decode", "ControlRequest", ControlRequest{got.settings}.encode()),
            reprinted("ControlRequest",
                      std::string("duration_ns: 0 capture_timer: false ") + kUnusualSettings));
  EXPECT_EQ(ControlRequest::decode(ControlRequest{got.settings}.encode()).settings.ring_bytes, 0U);

  for (const std::string& bad : Words{"", "1", "zz", text.substr(0, text.size() - 2)}) {
    EXPECT_THROW(RecordRequest::decode(bad), UserError) << bad;
  }
}

}  // namespace
}  // namespace fiberscope::test
