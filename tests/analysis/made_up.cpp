#include "made_up.hpp"

#include <algorithm>

namespace fiberscope::test {

MadeUp::MadeUp(MadeUpRun run)
    : run_(std::move(run)),
      writer_(sink_, {.pid = run_.pid, .period_ns = run_.period_ns}, run_.limit_bytes, [this] {
        return Status{.cycles = cycles_at(rounds_),
                      .time_ns = rounds_ * run_.period_ns,
                      .rounds_taken = rounds_,
                      .lost_events = run_.lost_events};
      }) {
  writer_.add(RunInfo{.command = {run_.program},
                      .start_unix_ns = run_.start_unix_ns,
                      .requested_hz = 1e9 / static_cast<double>(run_.period_ns),
                      .all_tasks = true,
                      .trace = run_.trace});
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
  const std::uint32_t module = frames.front().starts_with("pthread_") ? 2 : 1;
  const auto [location, is_new] = locations_.try_emplace(
      {frames.begin(), frames.end()}, Location{module, 16 * (locations_.size() + 1)});
  for (auto frame = frames.rbegin(); is_new && frame != frames.rend(); ++frame) {
    const std::string text = frame->substr(frame->starts_with('+') ? 1 : 0);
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

void MadeUp::run(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t samples) {
  const Sample sample{.task = task, .stack = stack(frames), .worker = worker};
  for (; samples > 0; --samples) add(sample);
}

void MadeUp::sleep(WorkerId worker, TaskId task, const Frames& frames, std::uint64_t rounds) {
  add({.ticks = rounds,
       .task = task,
       .stack = stack(frames),
       .worker = worker,
       .state = TaskState::kSleeping,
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
       .state = TaskState::kParked,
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
           .state = TaskState::kSleeping,
           .open = true,
           .idle = true});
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
  app.park(app.task("\x1b[H"), {root}, 0, 20, "\x1b[5m");
  return app.save(path);
}

}  // namespace fiberscope::test
