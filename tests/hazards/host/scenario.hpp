// The program that the hazard tests profile: `hazard-host SCENARIO [ARGUMENT]`. A scenario checks
// for itself that the profiler did it no harm, and fails with a message if it did.
#pragma once

#include <string>

#include "workloads/strand.hpp"

namespace workload {

using Scenario = void (*)(const std::string& argument);
bool add_scenario(const char* name, Scenario scenario);
[[noreturn]] void fail(const char* condition, const char* file, int line);

// Runs body(index) on that many new threads, and joins them.
void on_threads(unsigned count, const std::function<void(unsigned)>& body);
// The path of a library that was built beside this program's own.
std::string library_path(const std::string& file);
// The size of a field of /proc/self/status, such as "VmRSS", or a count.
long status_field(const std::string& name);
// Prints "ready PID", followed by `more`. From then on, SIGUSR1 sets the flag.
const std::atomic<bool>& announce_ready(const std::string& more = "");

// What several scenarios and the soak share. Each returns soon.
void load_and_unload_a_plugin(bool second);
void throw_and_destroy(Runtime runtime, bool alpha);
void wait_in_every_way();
void allocate_in_every_place(std::uint64_t random);
void fork_a_child(unsigned how);

// Tasks that are made, run, moved between the calling threads, finished and abandoned.
class Churn {
 public:
  explicit Churn(Runtime runtime) : runtime_(runtime) {}
  ~Churn();
  void step(std::uint64_t random);
  [[nodiscard]] const std::atomic<std::uint64_t>& steps() const { return steps_; }

 private:
  Runtime runtime_;
  std::array<std::atomic<Strand*>, 64> slots_{};
  std::atomic<std::uint64_t> steps_{};
};

}  // namespace workload

#define REQUIRE(...) ((__VA_ARGS__) ? void() : workload::fail(#__VA_ARGS__, __FILE__, __LINE__))

#define SCENARIO(name)                                                                   \
  static void name(const std::string& argument);                                         \
  [[maybe_unused]] static const bool added_##name = workload::add_scenario(#name, name); \
  void name([[maybe_unused]] const std::string& argument)
