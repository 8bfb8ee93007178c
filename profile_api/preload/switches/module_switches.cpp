#include "module_switches.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <forward_list>

#include "../dynamic_section.hpp"
#include "../module_loads.hpp"
#include "collector/routine_list.hpp"
#include "finder_client.hpp"
#include "redirect.hpp"
#include "scheduler_hooks/own_work.hpp"
#include "stackwalk/self/added_tables.hpp"

namespace fiberscope {
namespace {

// Read once, because the program may change its environment. Null if nobody searches.
const finder::Contact* finder_contact() {
  static const finder::Contact* const kContact = []() -> finder::Contact* {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is first read while the program loads.
    const char* text = std::getenv(finder::kVariable);
    const auto contact = text != nullptr ? finder::Contact::decode(text) : std::nullopt;
    if (!contact) return nullptr;
    // Each is replaced when a module turns out to have it.
    for (const std::string& name : contact->named) routine_list::add({.name = name});
    return new finder::Contact(*contact);
  }();
  return kContact;
}

AddressRange span_of(const dl_phdr_info& module) {
  AddressRange range{UINTPTR_MAX, 0};
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    range.low = std::min(range.low, module.dlpi_addr + segment.p_vaddr);
    range.high = std::max(range.high, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return range;
}

bool is_program(const dl_phdr_info& module) { return module.dlpi_name[0] == '\0'; }

// The kernel's code, the loader and this library.
bool needs_no_search(const dl_phdr_info& module) {
  return std::ranges::any_of(
      std::array<std::uintptr_t, 3>{getauxval(AT_SYSINFO_EHDR), getauxval(AT_BASE),
                                    reinterpret_cast<std::uintptr_t>(&follow_switches_of)},
      [&](std::uintptr_t address) { return module_holds(module, address); });
}

std::string path_of(const dl_phdr_info& module) {
  if (!is_program(module)) return module.dlpi_name;
  std::string path(PATH_MAX, '\0');
  const ssize_t size = readlink("/proc/self/exe", path.data(), path.size());
  path.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return path;
}

// The file may have been replaced since it was mapped. Its headers and notes would then differ.
bool is_file_of(const dl_phdr_info& module, long file) {
  const auto has = [&](std::uint64_t offset, const void* loaded, std::size_t size) {
    std::vector<char> bytes(size);
    return syscall(SYS_pread64, file, bytes.data(), size, offset) == static_cast<long>(size) &&
           std::memcmp(bytes.data(), loaded, size) == 0;
  };
  ElfW(Ehdr) header{};
  syscall(SYS_pread64, file, &header, sizeof header, 0);
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  return has(header.e_phoff, segments.data(), segments.size_bytes()) &&
         std::ranges::all_of(segments, [&](const ElfW(Phdr) & segment) {
           const std::uintptr_t at = module.dlpi_addr + segment.p_vaddr;
           return segment.p_type != PT_NOTE || !module_holds(module, at) ||
                  has(segment.p_offset, reinterpret_cast<const void*>(at), segment.p_filesz);
         });
}

Findings search(const finder::Contact& contact, const dl_phdr_info& module) {
  const long file =
      syscall(SYS_openat, AT_FDCWD, is_program(module) ? "/proc/self/exe" : module.dlpi_name,
              O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {.failure = "its file could not be opened"};
  Findings findings = is_file_of(module, file)
                          ? ask_finder(contact, static_cast<int>(file))
                          : Findings{.failure = "its file is not the one that was loaded"};
  syscall(SYS_close, file);
  return findings;
}

// A handler may be reading them at any time, so they are kept for good, each content once.
std::span<const std::uint8_t> keep_tables(std::vector<std::uint8_t> bytes) {
  static auto* const kKept = new std::forward_list<std::vector<std::uint8_t>>;
  const auto same = std::ranges::find(*kKept, bytes);
  return same != kKept->end() ? *same : kKept->emplace_front(std::move(bytes));
}

// Whether every call of it reaches one of this library's wrappers first.
bool is_interposed(const dl_phdr_info& module, const SwitchSite& site) {
  const std::string_view name = site.name.view();
  const bool is_boost = name == "jump_fcontext" || name == "ontop_fcontext" ||
                        name.starts_with("_ZN5boost7context6detail13jump_fcontextE") ||
                        name.starts_with("_ZN5boost7context6detail14ontop_fcontextE");
  return is_boost && site.only_through_loader && !is_program(module);
}

// See module_loads.hpp for the modules that are noticed late.
bool may_be_running(const dl_phdr_info& module) {
  if (is_startup_module(module)) return false;
  const DynamicSection section(module);
  return std::ranges::none_of(section.data_relocations(), [&](const ElfW(Rela) & entry) {
    return std::string_view(section.name_of(section.symbol(ELF64_R_SYM(entry.r_info)))) ==
           "__gmon_start__";
  });
}

std::string try_to_redirect(const finder::Contact& contact, const dl_phdr_info& module,
                            const SwitchSite& site) {
  if (!site.refusal.view().empty()) return std::string(site.refusal.view());
  if (!contact.may_patch) return "--no-patch forbids changing the program's code";
  if (may_be_running(module)) return "its module has no start-up code, and may have been running";
  return redirect(module, site);
}

}  // namespace

void follow_switches_of(const dl_phdr_info& module) noexcept try {
  const OwnWork own_work;
  const finder::Contact* contact = finder_contact();
  if (contact == nullptr || needs_no_search(module)) return;
  const AddressRange range = span_of(module);
  forget_redirected(range.low, range.high);
  withdraw_tables(range);

  Findings findings = search(*contact, module);
  if (!findings.failure.empty()) {
    return routine_list::add({.module = path_of(module), .reason = findings.failure});
  }
  if (!findings.tables.empty()) {
    const std::uintptr_t address = module.dlpi_addr + findings.tables_address;
    add_tables(range, {{keep_tables(std::move(findings.tables)), address}, address});
  }
  // A longjmp may rely on its setjmps only if they are redirected.
  std::stable_partition(findings.sites.begin(), findings.sites.end(),
                        [](const SwitchSite& site) { return site.kind == SwitchKind::kSetjmp; });
  bool misses_a_setjmp = false;
  for (SwitchSite& site : findings.sites) {
    SwitchRoutine routine{.module = path_of(module),
                          .address = site.start,
                          .size = site.end - site.start,
                          .name = std::string(site.name.view()),
                          .kind = std::string(name_of(site.kind))};
    site.has_setjmp &= !misses_a_setjmp;
    if (is_interposed(module, site)) {
      routine.how = SwitchRoutine::kInterposed;
    } else if (routine.reason = try_to_redirect(*contact, module, site); routine.reason.empty()) {
      routine.how = SwitchRoutine::kRedirected;
    }
    misses_a_setjmp |= site.kind == SwitchKind::kSetjmp && !routine.followed();
    routine_list::add(std::move(routine));
  }
} catch (const std::bad_alloc&) {
  // The module's fibers are still sampled while they run.
}

}  // namespace fiberscope
