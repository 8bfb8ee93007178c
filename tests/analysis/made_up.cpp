#include "made_up.hpp"

#include <algorithm>
#include <cmath>

namespace fiberscope::test {

MadeUp::MadeUp(MadeUpRun run)
    : run_(std::move(run)),
      writer_(sink_, {.pid = run_.pid, .run = run_.run, .period_ns = run_.period_ns},
              run_.limit_bytes, [this] {
                return Status{.cycles = cycles_at(rounds_),
                              .time_ns = rounds_ * run_.period_ns,
                              .rounds_taken = std::min(rounds_, run_.most_rounds_taken),
                              .lost_events = run_.lost_events,
                              .lost_markers = run_.lost_markers,
                              .paused = paused_,
                              .parked_unlisted = run_.parked_unlisted};
              }) {
  writer_.add(RunInfo{.command = {run_.program},
                      .start_unix_ns = run_.start_unix_ns,
                      .requested_hz = 1e9 / static_cast<double>(run_.period_ns),
                      .all_tasks = run_.all_tasks,
                      .trace = run_.trace,
                      .alloc_interval = run_.alloc_interval});
  writer_.add(ModuleInfo{1, run_.program, "\x12\x34", 0x400000, 0x400000, 0x4000000});
  writer_.add(ModuleInfo{2, "/made/up/libc.so.6", "\x56", 0x8000000, 0x8000000, 0x9000000});
}

Cycles MadeUp::cycles_at(Round round) const { return Cycles{5000 + 3 * round * run_.period_ns}; }

WorkerId MadeUp::worker(const std::string& name, std::uint64_t cpu_ns) {
  const auto number = static_cast<std::uint32_t>(clocks_.size());
  clocks_.push_back(0);
  writer_.add(WorkerInfo{WorkerId{number}, run_.pid + number, name, cpu_ns});
  return WorkerId{number};
}

TaskId MadeUp::task(const std::string& name, TaskId parent) {
  ++tasks_;
  writer_.add_task(TaskId{tasks_}, 0x1000 * tasks_, name, std::nullopt, false, parent);
  return TaskId{tasks_};
}

TaskId MadeUp::own_stack(WorkerId worker) {
  ++tasks_;
  writer_.add_task(TaskId{tasks_}, 0x1000 * tasks_, "", worker, true);
  return TaskId{tasks_};
}

Location MadeUp::location_of(std::span<const std::string> frames) {
  const std::string& name = frames.front();
  const bool is_of_libc = name.starts_with("pthread_") || name.starts_with("libc.");
  const std::uint32_t module = name[0] == '~' ? 0 : is_of_libc ? 2 : 1;
  const auto [location, is_new] = locations_.try_emplace(
      {frames.begin(), frames.end()}, Location{module, 16 * (locations_.size() + 1)});
  for (auto frame = frames.rbegin(); is_new && frame != frames.rend(); ++frame) {
    const std::string text = frame->substr(frame->find_first_of("+~") == 0 ? 1 : 0);
    const std::size_t at = text.rfind('@');
    const bool placed = at != std::string::npos;
    symbols_.frames[location->second].push_back(
        {symbols_.intern(text.substr(0, at)), placed ? symbols_.intern(run_.source) : 0,
         placed ? static_cast<std::uint32_t>(std::stoul(text.substr(at + 1))) : 0});
  }
  return location->second;
}

StackId MadeUp::stack(const Frames& frames) {
  StackId stack{};
  for (auto first = frames.begin(); first != frames.end();) {
    const auto last = std::find_if(first + 1, frames.end(),
                                   [](const std::string& frame) { return frame[0] != '+'; });
    const Location location = location_of({first, last});
    StackId& node = nodes_[{stack, location}];
    if (node == StackId::kEmpty) node = writer_.add_frame(stack, location);
    stack = node;
    first = last;
  }
  return stack;
}

Round MadeUp::skip(WorkerId worker, std::uint64_t rounds) {
  return (clocks_.at(static_cast<std::size_t>(worker)) += rounds) - rounds;
}

void MadeUp::add(Sample sample) {
  if (sample.worker) {
    Round& clock = clocks_.at(static_cast<std::size_t>(*sample.worker));
    sample.round = clock;
    clock += sample.ticks;
  }
  sample.cycles = cycles_at(sample.round);
  const Round end = sample.round + sample.ticks;
  rounds_ = std::max(rounds_, end);
  writer_.advance_to(rounds_);
  if (sample.open) sample.ticks = 1;
  writer_.add(sample);
  if (sample.open)
    sample.worker ? writer_.close(*sample.worker, end) : writer_.close(sample.task, end);
}

void MadeUp::event(std::uint64_t time_us, TraceEvent event) {
  const std::uint64_t ns = time_us * 1000;
  event.cycles = Cycles{static_cast<std::uint64_t>(cycles_at(0)) + 3 * ns};
  rounds_ = std::max(rounds_, (ns + run_.period_ns - 1) / run_.period_ns);
  writer_.advance_to(rounds_);
  writer_.add(event);
}

void MadeUp::pause(Round rounds) {
  paused_ = true;
  writer_.flush();
  writer_.advance_to(rounds_ += rounds);
  paused_ = false;
}

void MadeUp::run(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t samples) {
  const Sample sample{.task = task, .stack = stack(frames), .worker = worker};
  for (; samples > 0; --samples) add(sample);
}

void MadeUp::sleep(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t rounds) {
  add({.ticks = rounds,
       .task = task,
       .stack = stack(frames),
       .worker = worker,
       .state = SampleState::kSleeping,
       .open = true});
}

void MadeUp::drop(WorkerId worker, DropReason reason, std::uint64_t rounds) {
  add({.ticks = rounds, .worker = worker, .drop = reason});
}

void MadeUp::park(TaskId task, const Frames& frames, Round from, Round to,
                  const std::string& reason) {
  add({.round = from,
       .ticks = to - from,
       .task = task,
       .stack = stack(frames),
       .wait = reason.empty() ? 0 : writer_.add(WaitInfo{reason, 0x77}),
       .state = SampleState::kParked,
       .open = true});
}

std::string MadeUp::save(const std::string& path) {
  writer_.flush(true);
  replace_file(path, sink_.contents() + encode_symbols(symbols_));
  return path;
}

std::string save_server(const std::string& path, MadeUpRun run) {
  MadeUp app(std::move(run));
  const WorkerId first = app.worker("main");
  const WorkerId second = app.worker("io-1");
  const TaskId request = app.task("request");
  const TaskId indexer = app.task("indexer");
  for (int i = 0; i < 2; ++i) {
    app.park(app.task("reader"), {"read_loop()@50", "receive()@55"}, 0, 100, "channel");
  }
  app.park(app.task("timer"), {"tick()@60"}, 20, 60);
  app.run(first, request, {"serve()@3", "parse(char const*)@10"}, 30);
  app.run(first, request, {"serve()@3", "parse(char const*)@12"}, 10);
  app.run(first, request, {"serve()@4", "+lookup(int)@20", "hash(int)@30"}, 40);
  app.run(first, request, {"serve()@4", "+lookup(int)@21"}, 20);
  app.run(second, indexer, {"reindex()@40", "hash(int)@30"}, 20);
  app.run(second, indexer, {"reindex()@41", "walk()@45", "walk()@45", "walk()@46"}, 20);
  app.drop(second, DropReason::kMissedTick, 10);
  app.sleep(second, indexer, {"reindex()@42", "poll"}, 50);
  return app.save(path);
}

std::string save_traced(const std::string& path, MadeUpRun run) {
  using enum TraceEvent::Kind;
  run.trace = true;
  MadeUp app(std::move(run));
  const WorkerId first = app.worker("main");
  const WorkerId second = app.worker("io");
  const TaskId request = app.task("request", TaskId{5});
  const TaskId loader = app.task("loader");
  const TaskId batch = app.task("batch");
  const TaskId other_batch = app.task("batch");
  const TaskId main = app.own_stack(first);
  const TaskId io = app.own_stack(second);
  const std::uint32_t disk = app.writer().add(WaitInfo{"disk", 0x77});
  app.event(1000, {{}, request, main, first, 0, kCreate});
  app.event(1050, {{}, request, main, first, 0, kWake});
  app.event(1100, {{}, request, main, first});
  app.event(2000, {{}, batch, request, first, disk});
  app.event(2500, {{}, loader, io, second});
  app.event(3000, {{}, request, loader, second, 0, kWake});
  app.event(3500, {{}, io, loader, second});
  app.event(4900, {{}, batch, batch, first, 0, kWake});
  app.event(5000, {{}, other_batch, batch, first});
  app.event(7250, {{}, request, other_batch, first});
  app.event(8000, {{}, request, {}, first, 0, kEnd});
  app.event(8000, {{}, batch, {}, first});
  app.run(first, batch, {"crunch"}, 10);
  app.run(second, loader, {"load"}, 3);
  app.add({.ticks = 7,
           .task = io,
           .worker = second,
           .state = SampleState::kSleeping,
           .open = true,
           .idle = true});
  return app.save(path);
}

std::string save_annotated(const std::string& path, Part part, MadeUpRun run) {
  constexpr std::uint64_t kMiB = 1 << 20;
  run.alloc_interval = kMiB / 2;
  MadeUp app(run);
  Writer& writer = app.writer();
  const WorkerId main = app.worker("main");
  const WorkerId logger = app.worker("logger");
  writer.add(WorkerInfo{.id = logger, .tid = run.pid + 1, .name = "logger", .foreign = true});
  const TaskId first = app.task("request");
  const TaskId second = app.task("request");
  const TaskId script = app.task("script");
  const LabelSet in_request{"", {"request"}, {{"tenant", "acme"}}};
  const std::uint32_t routing = writer.add(in_request);
  const std::uint32_t parsing = writer.add(LabelSet{"", {"request", "parse"}, in_request.labels});
  const std::uint32_t collecting =
      writer.add(LabelSet{"gc", {"request", "parse"}, in_request.labels});
  const std::uint32_t rendering =
      writer.add(LabelSet{"", {"request"}, {{"task", "7"}, {"tenant", "globex"}}});
  const auto busy = [&](TaskId task, std::uint32_t label_set, const char* leaf, int samples) {
    const Sample sample{
        .task = task, .stack = app.stack({"serve", leaf}), .worker = main, .label_set = label_set};
    for (; samples > 0; --samples) app.add(sample);
  };
  const auto at = [&](Round round, TaskId task, std::uint32_t label_set,
                      const Frames& frames = {}) {
    return EventOrigin{app.cycles_at(round), task, main, label_set, app.stack(frames)};
  };

  busy(first, routing, "route", 10);
  busy(first, parsing, "parse", 30);
  busy(first, collecting, "parse", 10);
  app.run(logger, app.own_stack(logger), {"write_log"}, 20);
  // No sink carries a marker over.
  if (part != Part::kSecond) {
    writer.add(Marker{{app.cycles_at(5)}, "miss"});
    writer.add(Marker{at(10, first, routing), "query", app.cycles_at(14), main});
    writer.add(Marker{at(13, second, rendering), "query", app.cycles_at(15), main});
  }
  writer.add_counter("queue", {app.cycles_at(0), 2});
  writer.add_counter("queue", {app.cycles_at(20), 10});
  writer.add(Allocation{at(5, first, parsing, {"serve", "parse"}), 1, 1024, kMiB});
  writer.add(Allocation{at(20, first, routing,
                           {"serve", "route", "+std::vector<int>::reserve(unsigned long)",
                            "operator new(unsigned long)"}),
                        2, 64, 2 * kMiB});
  writer.add(Allocation{at(30, first, parsing, {"serve", "parse"}), 3, 4 * kMiB, 4 * kMiB});
  writer.add(Free{at(35, first, 0), 3});
  if (part == Part::kFirst) return app.save(path);
  if (part == Part::kSecond) writer.add_window(50 * run.period_ns, 0);
  writer.flush();

  busy(second, rendering, "render", 20);
  busy(first, writer.add(in_request), "route", 10);
  app.add({.ticks = 15,
           .task = script,
           .stack = app.stack({"~main chunk (game)@1", "~clone@9"}),
           .worker = main,
           .label_set = writer.add(LabelSet{"jit"})});
  app.add({.ticks = 5, .task = script, .worker = main, .end = StackEnd::kNoSafepoint});
  app.add({.round = 50,
           .ticks = 50,
           .task = app.task("reader"),
           .stack = app.stack({"receive"}),
           .label_set = rendering,
           .state = SampleState::kParked,
           .open = true});
  writer.add(Marker{
      at(40, first, parsing, {"serve@3", "fetch@8"}),
      "query",
      app.cycles_at(70),
      logger,
      {{"rows", std::int64_t{3}}, {"ratio", NAN}, {"type", true}, {"sql", std::string("a<b")}}});
  writer.add(Marker{at(60, second, rendering), "miss"});
  writer.add_counter("queue", {app.cycles_at(80), NAN});
  writer.add_counter("queue", {app.cycles_at(90), 4});
  writer.add(Free{at(60, second, 0), 1});
  writer.add(Allocation{at(70, second, rendering, {"serve", "render"}), 4, 256, kMiB});
  writer.add(Allocation{at(80, second, 0, {"serve", "render"}), 5, 512, kMiB / 2, true});
  app.pause(10);
  return app.save(path);
}

std::string save_awkward_names(const std::string& path) {
  MadeUp app({.pid = 200, .program = "/made/up/\x1b[2Japp"});
  const WorkerId worker = app.worker("w\x1b[31m");
  const TaskId task = app.task("</script>\"\n\xff");
  const std::string root = "a;b\nc\x1b]0;title\x07";
  app.run(worker, task, {root, "operator<<(std::ostream&, int)@7"}, 30);
  app.run(worker, task, {root, "step 12"}, 10);
  app.run(worker, task, {root, "\"q\\\xc3(\xe2\x80\xae"}, 5);
  app.run(worker, task, {root, "日本語日本語日本語日本語日本語日本語日本語日本語日本語日本語"}, 3);
  const std::string odd = "\x1b[7m;\"\n\t\xff</script>";
  const std::uint32_t label_set = app.writer().add(LabelSet{odd, {odd}, {{odd, odd}}});
  app.writer().add(Marker{
      {app.cycles_at(1), task, worker, label_set}, odd, app.cycles_at(2), worker, {{odd, odd}}});
  app.writer().add_counter(odd, {app.cycles_at(1), INFINITY});
  app.park(app.task("\x1b[H"), {root}, 0, 20, "\x1b[5m");
  return app.save(path);
}

}  // namespace fiberscope::test
