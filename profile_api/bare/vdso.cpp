#include "vdso.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <atomic>
#include <span>
#include <string_view>

#include "base/errno_guard.hpp"
#include "system_call.hpp"

namespace fiberscope {
namespace {

template <typename T>
const T* at_address(std::uintptr_t address) noexcept {
  return reinterpret_cast<const T*>(address);
}

// The whole file is mapped, section headers and all, and is linked to lie at zero.
std::uintptr_t find_in_vdso(std::string_view name) noexcept {
  const ErrnoGuard errno_guard;
  const std::uintptr_t base = getauxval(AT_SYSINFO_EHDR);
  if (base == 0) return 0;
  const auto& file = *at_address<ElfW(Ehdr)>(base);
  if (at_address<ElfW(Phdr)>(base + file.e_phoff)->p_vaddr != 0) return 0;
  const std::span sections(at_address<ElfW(Shdr)>(base + file.e_shoff), file.e_shnum);
  for (const auto& section : sections) {
    if (section.sh_type != SHT_DYNSYM) continue;
    const char* names = at_address<char>(base + sections[section.sh_link].sh_offset);
    for (const auto& symbol : std::span(at_address<ElfW(Sym)>(base + section.sh_offset),
                                        section.sh_size / sizeof(ElfW(Sym)))) {
      if (name == names + symbol.st_name) return base + symbol.st_value;
    }
  }
  return 0;
}

}  // namespace

ClockFunction vdso_clock_gettime() noexcept {
  constexpr std::uintptr_t kNotLookedUp = 1;
  static constinit std::atomic<std::uintptr_t> found{kNotLookedUp};
  std::uintptr_t address = found.load(std::memory_order_relaxed);
  if (address == kNotLookedUp) found.store(address = find_in_vdso(processor::kVdsoClockGettime));
  return reinterpret_cast<ClockFunction>(address);
}

}  // namespace fiberscope
