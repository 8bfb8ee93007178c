// The tables, rings and labels that threads share, under contention.
#include <gtest/gtest.h>

#include <algorithm>
#include <fiberscope/markers.hpp>
#include <fiberscope/session.hpp>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "races.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/guarded.hpp"
#include "scheduler_hooks/lazy_map.hpp"
#include "scheduler_hooks/registry/shared_stacks.hpp"
#include "stackwalk/rule_cache.hpp"

namespace fiberscope {
namespace {

TEST(TaskTable, NeverHandsOneSlotOrIdToTwoTasks) {
  std::array<std::vector<TaskId>, 3> ids;
  on_three_threads([&](unsigned index) {
    std::vector<std::pair<Task*, TaskId>> held;
    std::mt19937 random(index);
    // More than one chunk's worth stay alive.
    for (int i = 0; i < 30'000; ++i) {
      if (held.empty() || random() % 3 != 0) {
        Task* task = task_table.create({}, {}, 0);
        held.emplace_back(task, ids[index].emplace_back(task->id.get()));
      } else {
        ASSERT_EQ(held.back().first->id.get(), held.back().second);
        task_table.end(*held.back().first);
        held.pop_back();
      }
    }
    for (const auto& [task, id] : held) {
      ASSERT_EQ(task_table.at(TaskTable::slot_of(*task)).id.get(), id);
      task_table.end(*task);
    }
  });
  std::set<TaskId> distinct;
  for (const auto& some : ids) distinct.insert(some.begin(), some.end());
  EXPECT_EQ(distinct.size(), ids[0].size() + ids[1].size() + ids[2].size());
  EXPECT_LT(task_table.size(), distinct.size() * 2 / 3);
}

TEST(SharedStacks, AreNotThoseThatOnlyTouch) {
  const auto shares = [](std::uintptr_t at, std::uintptr_t overlap) {
    Task& creator = *task_table.create({}, {at, at + 0x10000}, 0);
    Task& below = *task_table.create({}, {at - 0x10000, at + overlap}, 0);
    shared_stacks::check_for_overlap(below, &creator, at + 0xf000);
    return creator.has(Task::kSharesStack) || below.has(Task::kSharesStack);
  };
  EXPECT_FALSE(shares(0x100000, 0));
  EXPECT_TRUE(shares(0x200000, 0x8000));
}

TEST(TaskTable, ReportsEachChangeToAWatchedTaskAndNoOther) {
  std::vector<Task*> tasks;
  std::set<std::uint32_t> expected;
  for (std::size_t i = 0; i < 20'000; ++i) {
    Task& task = *tasks.emplace_back(task_table.create({}, {}, 0));
    if (i % 5 == 0) continue;
    ASSERT_TRUE(TaskTable::watch(task, task.load(std::memory_order_relaxed)));
    expected.insert(TaskTable::slot_of(task));
  }
  std::vector<std::uint32_t> reported;
  task_table.take_changes(reported);
  reported.clear();
  std::atomic<int> changing = 2;
  on_three_threads([&](unsigned index) {
    while (index == 2 && changing != 0) task_table.take_changes(reported);
    if (index == 2) return;
    for (std::size_t i = index; i < tasks.size(); i += 2) task_table.make_ready(*tasks[i]);
    --changing;
  });
  task_table.take_changes(reported);
  for (Task* task : tasks) task_table.end(*task);
  EXPECT_EQ(reported.size(), expected.size());
  EXPECT_EQ(std::set(reported.begin(), reported.end()), expected);
}

TEST(Guarded, WaitsForAHolderThatHasLostItsCoreButNotForItsOwnThread) {
  static constinit Guarded<std::pmr::vector<int>> guarded;
  std::atomic<bool> is_held = false;
  std::thread holder([&] {
    guarded.with([&](auto& numbers) {
      EXPECT_FALSE(guarded.with([](auto& /*numbers*/) {}));
      is_held = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      numbers.push_back(1);
    });
  });
  while (!is_held) std::this_thread::yield();
  EXPECT_TRUE(guarded.with([](auto& numbers) { EXPECT_EQ(numbers.size(), 1U); }));
  holder.join();
}

TEST(FoundStacks, ANewStackEndsTheTasksThatItCovers) {
  constexpr std::size_t kStack = 8192;
  on_three_threads([](unsigned) {
    std::vector<std::byte> memory(2 * kStack);
    const auto low = reinterpret_cast<std::uintptr_t>(memory.data());
    const Worker& worker = *start_worker();
    for (int i = 0; i < 1000; ++i) {
      const StackMark inner = mark_stack(low, low + kStack, sizeof(StackMark), nullptr, 0);
      ASSERT_EQ(task_holding(worker, low + 64), inner.task);
      const StackMark outer = mark_stack(low, low + 2 * kStack, sizeof(StackMark), nullptr, 0);
      ASSERT_EQ(inner.live_task(), nullptr);
      ASSERT_EQ(task_holding(worker, low + 64), outer.task);
      end_found_task(*outer.task);
    }
  });
}

TEST(EventRing, KeepsOrderOverManyLapsAndTouchesLittleMemoryWhenItIsReadOften) {
  std::atomic<EventRing*> home{};
  EventRing& ring = *map_once(home);
  std::uint64_t written = 0;
  std::uint64_t read = 0;
  const auto put = [&] {
    const auto fill = [&](LoggedEvent&, TailWriter& tail) {
      for (std::uint64_t i = 0; i <= written % 20; ++i) tail.word(written);
    };
    written += ring.put(EventRing::Kind::kMarker, false, fill) ? 1 : 0;
  };
  const auto drain = [&] {
    ring.drain([&](const LoggedEvent&, TailReader tail) {
      while (!tail.empty()) ASSERT_EQ(tail.word(), read);
      ++read;
    });
  };
  for (int i = 0; i < 50'000; ++i, drain()) put();
  const auto page = static_cast<std::size_t>(getpagesize());
  std::vector<unsigned char> resident(sizeof ring / page + 1);
  ASSERT_EQ(mincore(&ring, sizeof ring, resident.data()), 0);
  EXPECT_LE(static_cast<std::size_t>(std::ranges::count(resident, 1)), 8U);

  std::atomic<bool> done = false;
  std::jthread writer([&] {
    while (written < 300'000) put();
    done = true;
  });
  while (!done) drain();
  drain();
  EXPECT_EQ(read, written);
}

TEST(RuleCache, NeverGivesOneAddressTheRuleOfAnother) {
  const auto cache = std::make_unique<RuleCache>();
  on_three_threads([&](unsigned index) {
    std::mt19937 random(index);
    int hits = 0;
    for (int i = 0; i < 100'000; ++i) {
      // They all fall into one set.
      const auto number = static_cast<std::uint32_t>(random() % 5);
      const std::uintptr_t address = std::uintptr_t{number} << 20;
      const auto rule = cache->find(address);
      if (!rule) cache->insert(address, Rule(number));
      ASSERT_EQ(rule.value_or(Rule(number)).bits(), number);
      hits += rule ? 1 : 0;
    }
    EXPECT_GT(hits, 1000);
  });
}

TEST(Session, SharesItsRegistryAndBufferWithWorkersAndCallers) {
  Session session({.threads = "nobody", .all_tasks = true, .rate_hz = 20'000});
  std::atomic<bool> enough = false;
  on_three_threads([&](unsigned index) {
    while (index == 0 && !enough) {
      session.set_threads("nobody");
      enough = session.fetch().recorded() > 300;
    }
    std::array<fiberscope_task*, 16> tasks{};
    for (std::mt19937 random(index); !enough; std::this_thread::yield()) {
      fiberscope_task*& task = tasks[random() % tasks.size()];
      fiberscope_task_end(task);
      const std::string name = std::to_string(random() % 1000 + 1);
      const fiberscope_task_info info{.size = sizeof info,
                                      .pointer = reinterpret_cast<void*>(std::stoul(name)),
                                      .name = name.c_str()};
      task = fiberscope_task_create(&info);
      fiberscope_worker_start(name.c_str());
      if (random() % 2 == 0) continue;
      pretend_to_run(task);
      fiberscope_task_ready(task);
    }
  });
  session.stop().for_each([](const fiberscope_sample& sample) {
    EXPECT_EQ(std::to_string(reinterpret_cast<std::uintptr_t>(sample.task_pointer)),
              sample.task_name);
  });
}

TEST(Session, TakesMarkersZonesAndLabelsFromWorkersAndOtherThreads) {
  std::atomic<int> shown = 0;
  Session session({.rate_hz = 20'000, .ring_bytes = 1 << 20, .on_sample = [&](auto& sample) {
                     if (sample.label_count != 0 && sample.zone_count != 0) {
                       EXPECT_STREQ(sample.labels[1], sample.zones[0]);
                       ++shown;
                     }
                   }});
  on_three_threads([&](unsigned index) {
    // It gets no signal then, which ThreadSanitizer would hold back.
    if (index == 0) fiberscope_safepoint_mode(1);
    for (unsigned i = 0; shown < 100; ++i) {
      mark("marker", {{"i", i}});
      if (index != 0) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
        continue;
      }
      const char* name = i % 2 == 0 ? "even" : "an odd one";
      fiberscope_label_set("zone", name);
      fiberscope_zone_enter(name);
      for (int look = 0; look < 200 && fiberscope_ticks_due() == 0; ++look)
        std::this_thread::yield();
      fiberscope_safepoint(nullptr, 0);
      fiberscope_zone_leave();
    }
  });
  EXPECT_GT(session.stop().count("markers"), 0U);
}

}  // namespace
}  // namespace fiberscope
