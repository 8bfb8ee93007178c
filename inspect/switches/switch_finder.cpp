#include "inspect/switch_finder.hpp"

#include <cxxabi.h>

#include <algorithm>

#include "context_layout.hpp"
#include "patch_site.hpp"

namespace fiberscope::inspect {
namespace {

// Go's runtime moves its stacks and owns its signals. The C library's own switches are wrapped by
// name. A module that links fiberscope's wrappers of Boost.Context reports its switches itself.
bool is_off_limits(const ElfFile& file, const ModuleCode& code) {
  bool is_go = false;
  file.for_each_section([&](Elf_Scn*, const GElf_Shdr&, std::string_view name) {
    is_go |= name == ".go.buildinfo" || name == ".note.go.buildid";
  });
  return is_go || code.mentions([](std::string_view name) {
    return name == "fiberscope_fcontext_switch" || name == "_rtld_global_ro";
  });
}

bool is_called(std::string_view symbol, const std::string& name) {
  if (symbol == name) return true;
  // Demangling every symbol of a large module would take seconds.
  const std::string_view last_part = std::string_view(name).substr(name.rfind(':') + 1);
  if (!symbol.starts_with("_Z") || symbol.find(last_part) == std::string_view::npos) return false;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  return plain != nullptr && std::string_view(plain.get()).starts_with(name + "(");
}

class SwitchSearch {
 public:
  explicit SwitchSearch(const ModuleCode& code) : code_(code) {}

  void search_named(const std::string& name) {
    for (const ModuleCode::Symbol& symbol : code_.symbols()) {
      if (!is_called(symbol.name, name) || named_.contains(symbol.address)) continue;
      named_[symbol.address] = name;
      const Region region = code_.region_of(symbol.address);
      if (search(region, true) != 0) continue;
      SwitchSite& site = sites_[region.start] = {region.start, region.end, region.start};
      const bool sets_sp = std::ranges::any_of(code_.decode(region), [&](const Instruction& one) {
        return may_switch(one, code_.convention());
      });
      site.refusal = sets_sp ? "it sets the stack pointer, but is not understood as a switch"
                             : "it does not move to another stack";
    }
  }

  void search_all() {
    for (const CodeBytes& section : code_.sections()) {
      std::uint64_t searched_to = 0;
      for (const std::uint64_t address : code_.decoder().stack_pointer_writes(section)) {
        if (address < searched_to) continue;
        const Region region = window_around(address);
        if (!named_.contains(region.start)) search(region, false);
        // A routine that the end of a window cuts through is seen whole in the next.
        const bool is_cut = region.end < code_.region_of(address).end;
        searched_to = is_cut ? address + kWindow / 2 : region.end;
      }
    }
  }

  std::vector<SwitchSite> finish() && {
    std::vector<SwitchSite> sites;
    std::map<std::uint64_t, const ModuleCode::Symbol*> thunks;  // By their routines.
    const bool calls_setjmp = !sites_.empty() && code_.mentions([](std::string_view name) {
      return name.ends_with("setjmp") || name.find("setjmp@") != std::string_view::npos;
    });
    for (auto& [address, site] : sites_) {
      const ModuleCode::Symbol* symbol = code_.symbol_at(site.start);
      if (symbol == nullptr || !symbol->is_exported) {
        if (const auto* thunk = exported_thunk_of(site.start)) symbol = thunks[site.start] = thunk;
      }
      if (symbol != nullptr) site.name = symbol->name;
      if (named_.contains(site.start)) site.name = named_.at(site.start);
      if (site.kind == SwitchKind::kLaunch) site.has_setjmp = calls_setjmp;
      site.only_through_loader = symbol != nullptr && symbol->is_exported;
      sites.push_back(site);
    }
    if (!sites.empty()) check_callers(sites);
    for (SwitchSite& site : sites) {
      const auto thunk = thunks.find(site.start);
      if (thunk == thunks.end()) continue;
      site.only_through_loader = count_direct_callers(site.start) == 1 &&
                                 count_direct_callers(thunk->second->address) == 0;
    }
    return sites;
  }

 private:
  // How far to look on each side, in code that has neither symbols nor unwind entries. Decoding
  // that begins in the middle of an x86 instruction is in step again within a few.
  static constexpr std::uint64_t kWindow = 4096;
  // A function larger than this is treated as such code.
  static constexpr std::uint64_t kLargestFunction = 1 << 20;

  [[nodiscard]] bool runs_into_next(const Region& region) const {
    const std::vector<Instruction> all = code_.decode(region);
    return !all.empty() && all.back().flow == Flow::kNext && !all.back().is_padding;
  }

  [[nodiscard]] Region window_around(std::uint64_t address) const {
    Region region = code_.region_of(address);
    if (region.has_unwind_info && region.end - region.start <= kLargestFunction) return region;
    if (address - region.start > kWindow) {
      region.start = address - kWindow;
      region.is_function = false;
    }
    // Assembly may export a label in the middle of a routine.
    if (region.is_function && region.end < address + kWindow && runs_into_next(region)) {
      region.end = code_.region_of(region.end).end;
    }
    region.end = std::min(region.end, address + kWindow);
    return region;
  }

  // Returns how many it found.
  std::size_t search(const Region& region, bool is_named) {
    const Listing listing(code_, region);
    std::size_t found = 0;
    for (std::size_t index = 0; index < listing.size(); ++index) {
      if (!may_switch(listing[index], code_.convention())) continue;
      const StraightRun run = run_around(listing, index);
      const auto shape = shape_of(listing, run, is_named);
      if (!shape) continue;
      SwitchSite site = choose_site(code_, listing, run, *shape);
      site.context = context_layout(listing, run, *shape);
      if (!shape->layout.empty()) site.has_setjmp = search_setjmps(site.start, shape->layout);
      sites_.try_emplace(site.address, site);
      ++found;
      index = run.last;
    }
    return found;
  }

  // They are written side by side with their longjmp. True if there are any, and all can be seen.
  bool search_setjmps(std::uint64_t near, const RecordLayout& layout) {
    constexpr std::uint64_t kNear = 1024;
    std::size_t followed = 0;
    std::size_t refused = 0;
    for (std::uint64_t address = near - std::min(near, kNear); address < near + kNear;) {
      const Region region = window_around(address);
      address = std::max(region.end, address + 1);
      const Listing listing(code_, region);
      for (std::size_t index = 0; index < listing.size(); ++index) {
        if (listing[index].flow != Flow::kReturn) continue;
        const StraightRun run = run_around(listing, index);
        if (!is_setjmp_for(listing, run, layout)) continue;
        SwitchSite site = choose_site(code_, listing, run, {.kind = SwitchKind::kSetjmp});
        site.context = context_layout(listing, run, {.kind = SwitchKind::kSetjmp});
        ++(site.refusal.view().empty() ? followed : refused);
        sites_.try_emplace(site.address, site);
      }
    }
    return followed != 0 && refused == 0;
  }

  // An export that does nothing but jump to `routine`, as Boost's C++ names do from 1.87 on.
  [[nodiscard]] const ModuleCode::Symbol* exported_thunk_of(std::uint64_t routine) const {
    constexpr std::uint64_t kLargestThunk = 16;
    for (const ModuleCode::Symbol& symbol : code_.symbols()) {
      if (!symbol.is_exported || symbol.size == 0 || symbol.size > kLargestThunk) continue;
      Instruction first = code_.decode(symbol.address);
      if (first.is_landing_pad) first = code_.decode(first.end());
      if (first.flow == Flow::kJump && first.target == routine) return &symbol;
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t count_direct_callers(std::uint64_t function) const {
    std::size_t count = 0;
    for (const CodeBytes& section : code_.sections()) {
      count += code_.decoder().targets_between(section, function, function + 1).size();
    }
    return count;
  }

  // Looks at the jumps and calls of the whole module, which a Listing does not see.
  void check_callers(std::vector<SwitchSite>& sites) const {
    for (const CodeBytes& section : code_.sections()) {
      for (const std::uint64_t target :
           code_.decoder().targets_between(section, sites.front().start, sites.back().end)) {
        for (SwitchSite& site : sites) {
          if (target == site.start) site.only_through_loader = false;
          if (target > site.address && target < site.address + site.displaced_size) {
            site.refusal = "other code may jump into the middle of it";
          }
        }
      }
    }
  }

  const ModuleCode& code_;
  std::map<std::uint64_t, SwitchSite> sites_;
  std::map<std::uint64_t, std::string> named_;  // By the function's address.
};

}  // namespace

std::vector<SwitchSite> find_switches(const ElfFile& file, const ExtraTables& tables,
                                      std::span<const std::string> named) {
  const auto code = ModuleCode::of(file, tables);
  if (code == nullptr || is_off_limits(file, *code)) return {};
  SwitchSearch search(*code);
  for (const std::string& name : named) search.search_named(name);
  search.search_all();
  return std::move(search).finish();
}

std::vector<SwitchSite> find_c_library_switches(const ElfFile& file, const ExtraTables& tables) {
  const auto code = ModuleCode::of(file, tables);
  if (code == nullptr) return {};
  SwitchSearch search(*code);
  search.search_named("swapcontext");
  search.search_named("setcontext");
  return std::move(search).finish();
}

}  // namespace fiberscope::inspect
