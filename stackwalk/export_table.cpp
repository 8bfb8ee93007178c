#include "stackwalk/export_table.hpp"

#include <link.h>

#include <algorithm>
#include <tuple>

namespace fiberscope {
namespace {

// Bounds the time and memory that one module can cost. LLVM's library exports a fifth of this.
constexpr std::size_t kMostSymbols = std::size_t{1} << 18;

// As many of `count` as can be read.
template <typename T>
std::vector<T> read_array(const MemoryReader& memory, std::uintptr_t address, std::size_t count) {
  std::vector<T> items(count);
  items.resize(memory.read_some(address, items.data(), count * sizeof(T)) / sizeof(T));
  return items;
}

// Nothing states the number of symbols. They end with the chain that starts last.
std::size_t count_by_gnu_hash(const MemoryReader& memory, std::uintptr_t table) {
  struct Head {
    std::uint32_t buckets;
    std::uint32_t first_hashed;
    std::uint32_t filter_words;
    std::uint32_t filter_shift;
  };
  const auto head = memory.read<Head>(table);
  if (!head || head->buckets > kMostSymbols) return 0;
  const std::uintptr_t buckets = table + sizeof(Head) + head->filter_words * sizeof(ElfW(Addr));
  const auto starts = read_array<std::uint32_t>(memory, buckets, head->buckets);
  const std::size_t last = starts.empty() ? 0 : std::ranges::max(starts);
  if (last < head->first_hashed) return 0;
  constexpr std::size_t kLongestChain = 256;  // Linkers keep them to a few.
  const auto chain = read_array<std::uint32_t>(
      memory, buckets + (head->buckets + last - head->first_hashed) * sizeof(std::uint32_t),
      kLongestChain);
  const auto end = std::ranges::find_if(chain, [](std::uint32_t hash) { return (hash & 1) != 0; });
  return last + static_cast<std::size_t>(end - chain.begin()) + (end != chain.end() ? 1 : 0);
}

}  // namespace

// The loader relocates the entries only where the section is writable, which the vDSO's is not.
// What they point at lies near the section, so the nearer of the two readings is the right one. To
// compare with the bias would not do, since that may be small, or even negative.
std::uintptr_t dynamic_pointer(std::uintptr_t value, std::uintptr_t section, std::uintptr_t bias) {
  const auto distance = [&](std::uintptr_t address) {
    return std::min(address - section, section - address);
  };
  return distance(value + bias) < distance(value) ? value + bias : value;
}

ExportTable::ExportTable(std::uintptr_t dynamic_section, std::uintptr_t bias,
                         const MemoryReader& memory)
    : memory_(memory) {
  constexpr std::size_t kMostDynamicEntries = 1024;  // One for each library needed, and a few more.
  if (dynamic_section == 0) return;
  std::uintptr_t symbols = 0;
  std::size_t count = 0;
  for (const auto& entry : read_array<ElfW(Dyn)>(memory, dynamic_section, kMostDynamicEntries)) {
    if (entry.d_tag == DT_NULL) break;
    const auto target = [&] { return dynamic_pointer(entry.d_un.d_ptr, dynamic_section, bias); };
    if (entry.d_tag == DT_SYMTAB) symbols = target();
    if (entry.d_tag == DT_STRTAB) strings_ = target();
    if (entry.d_tag == DT_GNU_HASH) count = count_by_gnu_hash(memory, target());
    if (entry.d_tag == DT_HASH) {
      count = memory.read<std::uint32_t>(target() + sizeof(std::uint32_t)).value_or(0);
    }
  }
  if (symbols != 0) read_symbols(symbols, std::min(count, kMostSymbols));
  exports_.shrink_to_fit();
  std::ranges::sort(exports_, {}, &Export::start);
}

void ExportTable::read_symbols(std::uintptr_t table, std::size_t count) {
  constexpr std::size_t kBatch = 1024;
  for (std::size_t done = 0; done < count; done += kBatch) {
    const std::uintptr_t address = table + done * sizeof(ElfW(Sym));
    for (const auto& symbol :
         read_array<ElfW(Sym)>(memory_, address, std::min(kBatch, count - done))) {
      const unsigned type = ELF64_ST_TYPE(symbol.st_info);
      if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
          symbol.st_size != 0) {
        exports_.push_back(
            {symbol.st_value, static_cast<std::uint32_t>(symbol.st_size), symbol.st_name});
      }
    }
  }
}

AddressRange ExportTable::function_at(std::uintptr_t address) const {
  const auto after = std::ranges::upper_bound(exports_, address, {}, &Export::start);
  if (after == exports_.begin()) return {};
  const Export& found = *std::prev(after);
  const AddressRange range{found.start, found.start + found.size};
  return range.contains(address) ? range : AddressRange{};
}

std::string ExportTable::read_name(std::uint32_t offset, std::size_t limit) const {
  const std::vector<char> text = read_array<char>(memory_, strings_ + offset, limit);
  return {text.begin(), std::ranges::find(text, '\0')};
}

std::string ExportTable::name_at(std::uintptr_t start) const {
  // A record would cut a longer name, and part of one cannot be demangled.
  constexpr std::size_t kLongestName = 8192;
  constexpr std::size_t kUsualName = 256;
  // Of a function's aliases, the one that people write: "malloc", not "__libc_malloc".
  const auto rank = [](const std::string& name) {
    return std::tuple(name.find_first_not_of('_'), name.size(), std::string_view(name));
  };
  std::string best;
  for (auto alias = std::ranges::lower_bound(exports_, start, {}, &Export::start);
       alias != exports_.end() && alias->start == start; ++alias) {
    std::string name = read_name(alias->name, kUsualName);
    if (name.size() == kUsualName) name = read_name(alias->name, kLongestName);
    if (name.size() < kLongestName && rank(name) < rank(best)) best = std::move(name);
  }
  return best;
}

}  // namespace fiberscope
