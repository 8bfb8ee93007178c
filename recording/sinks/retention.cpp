#include "recording/sinks/retention.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "ring_sink.hpp"
#include "rolling_sink.hpp"

namespace fiberscope {

std::unique_ptr<Sink> make_sink(const Settings& settings, const std::string& path) {
  if (settings.has_ring()) return std::make_unique<RingSink>(settings, path);
  if (settings.roll_ns != 0) return std::make_unique<RollingSink>(settings, path);
  if (!path.empty()) return std::make_unique<FileSink>(path);
  return std::make_unique<MemorySink>();
}

// gmtime would take a lock of the C library's, and may call the program's allocator.
std::string DatedFiles::next_name() const {
  using namespace std::chrono;
  for (auto now = floor<milliseconds>(system_clock::now());; now += 1ms) {
    const year_month_day date(floor<days>(now));
    const hh_mm_ss time(now - floor<days>(now));
    std::array<char, 96> text{};
    std::snprintf(text.data(), text.size(), "%04d%02u%02uT%02ld%02ld%02ld.%03ldZ", int{date.year()},
                  unsigned{date.month()}, unsigned{date.day()}, time.hours().count(),
                  time.minutes().count(), time.seconds().count(), time.subseconds().count());
    std::string name = prefix_ + text.data();
    if (access(name.c_str(), F_OK) != 0) return name;
  }
}

void DatedFiles::add(std::string name) {
  names_.push_back(std::move(name));
  for (; names_.size() > keep_; names_.pop_front()) unlink(names_.front().c_str());
}

}  // namespace fiberscope
