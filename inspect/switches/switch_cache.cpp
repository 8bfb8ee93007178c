// Keeps what find_switches() found in large modules: one small file each, with the sites as they
// lie in memory and a checksum.
#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "elf/module_cache.hpp"
#include "inspect/switch_finder.hpp"
#include "recording/format/chunk.hpp"

namespace fiberscope::inspect {
namespace {

// Anything smaller is searched in a few milliseconds.
constexpr std::size_t kSmallestCached = std::size_t{4} << 20;

// Empty if the result is not to be kept.
std::string entry_name(const ElfFile& file, const ExtraTables& tables) {
  // Another build of the finder may find other sites.
  static const std::string kFinder = [] {
    const auto own = ElfFile::open("/proc/self/exe");
    return own != nullptr ? own->build_id().substr(0, 8) : "";
  }();
  std::size_t size = 0;
  elf_rawfile(file.elf(), &size);
  if (size < kSmallestCached || kFinder.empty() || file.build_id().empty()) return {};
  // A stripped copy has the same id, and no names.
  return fmt::format("{}-{}-{}-{}", build_id_text(file.build_id().substr(0, 32)), size,
                     tables.bytes.size(), build_id_text(kFinder));
}

std::string with_checksum(std::string_view bytes) {
  return fmt::format("{}{:08x}", bytes, crc32(bytes));
}

std::optional<std::vector<SwitchSite>> read_cached(const std::filesystem::path& path) {
  std::stringstream all;
  all << std::ifstream(path).rdbuf();
  const std::string bytes = all.str();
  std::vector<SwitchSite> sites(bytes.size() / sizeof(SwitchSite));
  const std::string_view body(bytes.data(), sites.size() * sizeof(SwitchSite));
  if (bytes != with_checksum(body)) return std::nullopt;
  body.copy(reinterpret_cast<char*>(sites.data()), body.size());
  return sites;
}

}  // namespace

std::vector<SwitchSite> find_switches_cached(const ElfFile& file, const ExtraTables& tables,
                                             const std::filesystem::path& folder) {
  const std::string name = entry_name(file, tables);
  // What is read here decides which code is overwritten, so nobody else may have written it.
  if (name.empty() || folder.empty() || !make_private_folder(folder)) {
    return find_switches(file, tables);
  }
  if (auto sites = read_cached(folder / name)) return std::move(*sites);
  std::vector<SwitchSite> sites = find_switches(file, tables);
  std::ofstream(folder / name) << with_checksum(
      {reinterpret_cast<const char*>(sites.data()), sites.size() * sizeof(SwitchSite)});
  return sites;
}

}  // namespace fiberscope::inspect
