// Usage: bench-find-switches [--cache FOLDER] FILE...
// Prints each switch routine in the files, then the milliseconds that all of it took.
#include <fmt/format.h>

#include <chrono>

#include "inspect/switch_finder.hpp"

int main(int count, char** arguments) {
  using namespace fiberscope;
  const bool cached = count > 2 && std::string_view(arguments[1]) == "--cache";
  const auto start = std::chrono::steady_clock::now();
  for (int index = cached ? 3 : 1; index < count; ++index) {
    const auto file = ElfFile::open(arguments[index]);
    if (file == nullptr) continue;
    const inspect::ExtraTables tables = inspect::extra_tables(*file, arguments[index]);
    for (const SwitchSite& site : cached
                                      ? inspect::find_switches_cached(*file, tables, arguments[2])
                                      : inspect::find_switches(*file, tables)) {
      fmt::print("{} {:#x}..{:#x} at {:#x}{} {} {} {}\n", arguments[index], site.start, site.end,
                 site.address, site.at_entry ? "" : " inline", name_of(site.kind), site.name.view(),
                 site.refusal.view());
    }
  }
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  fmt::print("ms {}\n", taken.count());
}
