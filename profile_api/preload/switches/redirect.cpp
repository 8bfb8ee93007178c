#include "redirect.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "hook.hpp"
#include "scheduler_hooks/adapters/switch_code.hpp"

namespace fiberscope {
namespace {

std::uintptr_t page_size() noexcept { return static_cast<std::uintptr_t>(getpagesize()); }

void release_stub(std::uintptr_t stub) {
  munmap(reinterpret_cast<void*>(stub - stub % page_size()), page_size());
}

// It asks only for places below the module: above a program lies its heap, which a mapping would
// keep from growing. Where the kernel picks another place, any mapping would have gone.
void* map_page_near(const dl_phdr_info& module, std::uintptr_t site) noexcept {
  const auto loaded = std::ranges::find(std::span(module.dlpi_phdr, module.dlpi_phnum),
                                        ElfW(Word){PT_LOAD}, &ElfW(Phdr)::p_type);
  const std::uintptr_t start = module.dlpi_addr + loaded->p_vaddr;
  // A page at a time at first, for the gaps between libraries. Then in strides that grow.
  constexpr std::uintptr_t kStrideShare = 64;
  for (std::uintptr_t below = page_size(); below < start;
       below += std::max(page_size(), below / kStrideShare)) {
    const std::uintptr_t wanted = (start - below) & ~(page_size() - 1);
    if (site - wanted > processor::kStubReach) break;
    void* page = mmap(reinterpret_cast<void*>(wanted), page_size(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) break;
    const auto got = reinterpret_cast<std::uintptr_t>(page);
    if (std::max(site, got) - std::min(site, got) <= processor::kStubReach) return page;
    munmap(page, page_size());
  }
  return nullptr;
}

const ElfW(Phdr) * code_segment_of(const dl_phdr_info& module, const SwitchSite& site) noexcept {
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
        site.start >= segment.p_vaddr && site.end <= segment.p_vaddr + segment.p_filesz) {
      return &segment;
    }
  }
  return nullptr;
}

std::string forbidden() {
  return "the system forbids writing to code (" + std::generic_category().message(errno) + ")";
}

void flush_instructions(std::uint8_t* start, std::size_t size) noexcept {
  __builtin___clear_cache(reinterpret_cast<char*>(start), reinterpret_cast<char*>(start + size));
}

std::string install(StubHeader& header, const ElfW(Phdr) & segment) {
  const SwitchSite& site = header.site;
  const std::uintptr_t at = header.bias + site.address;
  const std::span room(reinterpret_cast<std::uint8_t*>(&header + 1), page_size() - sizeof header);
  const StubCode code = processor::write_stub(header, room);
  flush_instructions(room.data(), code.size);
  if (mprotect(&header, page_size(), PROT_READ | PROT_EXEC) != 0) return forbidden();

  // It stays executable throughout: a system may let us take that away, and not give it back.
  auto* const pages = reinterpret_cast<void*>(at - at % page_size());
  const std::size_t length = at % page_size() + code.jump_size;
  if (mprotect(pages, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return forbidden();
  const auto stub = reinterpret_cast<std::uintptr_t>(room.data());
  const bool has_room = switch_code::add(
      {.start = header.bias + site.start,
       .end = header.bias + site.end,
       .site = at,
       .stub = stub,
       .stub_hooked = stub + code.hooked_at,
       .stub_end = stub + code.size,
       .switches = site.kind != SwitchKind::kSetjmp && site.kind != SwitchKind::kCopy});
  if (has_room) {
    std::memcpy(reinterpret_cast<void*>(at), code.jump.data(), code.jump_size);
    flush_instructions(reinterpret_cast<std::uint8_t*>(at), code.jump_size);
  }
  if ((segment.p_flags & PF_W) == 0) mprotect(pages, length, PROT_READ | PROT_EXEC);
  return has_room ? "" : "too many routines are redirected already";
}

}  // namespace

std::string redirect(const dl_phdr_info& module, const SwitchSite& site) {
  const std::uintptr_t at = module.dlpi_addr + site.address;
  const ElfW(Phdr)* segment = code_segment_of(module, site);
  if (segment == nullptr ||
      std::memcmp(reinterpret_cast<void*>(at), site.displaced.data(), site.displaced_size) != 0) {
    return "its code in memory is not that of its file";
  }
  void* page = map_page_near(module, at);
  if (page == nullptr) return "there is no free memory within reach of it";
  auto* header = new (page) StubHeader{.site = site, .bias = module.dlpi_addr, .site_pc = at + 1};
  std::string refusal = install(*header, *segment);
  if (!refusal.empty()) munmap(page, page_size());
  return refusal;
}

void forget_redirected(std::uintptr_t low, std::uintptr_t high) noexcept {
  switch_code::remove_between(low, high, release_stub);
}

}  // namespace fiberscope
