// The cost of markers, zones and labels. An item is one call or one pair.
#include <benchmark/benchmark.h>

#include <fiberscope/markers.hpp>
#include <fiberscope/session.hpp>
#include <thread>

namespace {

// In bursts that fit in the ring, since a marker that is lost costs less than one that is logged.
template <typename Work>
void in_bursts(benchmark::State& state, Work work) {
  fiberscope_worker_start(nullptr);
  fiberscope::Session session;
  std::int64_t count = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (++count % 4000 == 0) {
      state.PauseTiming();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      state.ResumeTiming();
    }
    work(count);
  }
  if (session.stop().count("lost_markers") != 0) state.SkipWithError("markers were lost");
  state.SetItemsProcessed(state.iterations());
}

[[gnu::always_inline]] inline void mark_two_fields(std::int64_t count) {
  fiberscope::mark("query", {{"rows", count}, {"table", "orders"}});
}

void off(benchmark::State& state) {
  std::int64_t count = 0;
  for ([[maybe_unused]] auto iteration : state) mark_two_fields(++count);
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(off);

void on(benchmark::State& state) {
  in_bursts(state, [](std::int64_t count) { mark_two_fields(count); });
}
BENCHMARK(on)->Iterations(200'000);

void interval(benchmark::State& state) {
  in_bursts(state, [](std::int64_t) { const fiberscope::Interval scope("query"); });
}
BENCHMARK(interval)->Iterations(200'000);

void with_stack(benchmark::State& state) {
  in_bursts(state, [](std::int64_t) { fiberscope::mark("query", {}, FIBERSCOPE_WITH_STACK); });
}
BENCHMARK(with_stack)->Iterations(100'000);

void zone(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) const fiberscope::Zone scope("query");
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(zone);

void label(benchmark::State& state) {
  const fiberscope::Label tenant("tenant", "acme");
  for ([[maybe_unused]] auto iteration : state) fiberscope_label_set("request", "12345");
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(label);

}  // namespace
