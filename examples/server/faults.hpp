// Faults to plant in the server, for docs/guide.md to find.
#pragma once

#include <chrono>

namespace example {

using Deadline = std::chrono::steady_clock::time_point;

// Two tasks that wait for each other, among 100,000 that wait for nothing in particular.
void plant_deadlock();
// Makes one handler block its worker now and then.
void plant_blocking_call();
// Bursts of work that crowd the accepting worker's queue.
void plant_crowd(Deadline deadline);

// What a handler calls for each request.
void log_request();

}  // namespace example
