#include "deep_binding.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <string_view>

#include "fiberscope/hooks.h"
#include "module_loads.hpp"
#include "next_function.hpp"
#include "search_order.hpp"

// Nearly every module refers to this, and never lazily. It is wrapped only so that the reference
// shows whether the module finds our functions first.
FIBERSCOPE_NEXT(__cxa_finalize, void(void*));
FIBERSCOPE_API void wrap_cxa_finalize(void* module) __asm__("__cxa_finalize");
void wrap_cxa_finalize(void* module) { next___cxa_finalize.get()(module); }

namespace fiberscope {
namespace {

using Relocation = ElfW(Rela);

// The processors' numbers for these do not overlap.
bool is_call_slot(const Relocation& relocation) noexcept {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT;
}
bool is_address_slot(const Relocation& relocation) noexcept {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT;
}
bool is_pointer_in_data(const Relocation& relocation) noexcept {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_64 || type == R_AARCH64_ABS64;
}

std::uintptr_t* slot_of(const dl_phdr_info& module, const Relocation& relocation) noexcept {
  return reinterpret_cast<std::uintptr_t*>(module.dlpi_addr + relocation.r_offset);
}

bool finds_wrappers_first(const dl_phdr_info& module) noexcept {
  const DynamicSection section(module);
  return std::ranges::any_of(section.data_relocations(), [&](const Relocation& relocation) {
    return is_address_slot(relocation) &&
           *slot_of(module, relocation) == reinterpret_cast<std::uintptr_t>(wrap_cxa_finalize);
  });
}

bool is_in_data(const dl_phdr_info& module, const Relocation& relocation) noexcept {
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const auto& part) {
    return part.p_type == PT_LOAD && (part.p_flags & PF_W) != 0 &&
           relocation.r_offset - part.p_vaddr < part.p_memsz;
  });
}

struct Change {
  std::uintptr_t* slot;
  std::uintptr_t wrapper;
};

// Decides, for one module, which of its references to change.
class Rebinding {
 public:
  explicit Rebinding(const dl_phdr_info& module)
      : module_(module),
        section_(module),
        all_(loaded_libraries()),
        startup_(std::span(all_).first(std::min(startup_module_count(), all_.size()))),
        scope_(libraries_opened_with(module, all_)) {
    for (const Library& library : startup_) {
      if (module_holds(library.module, reinterpret_cast<std::uintptr_t>(&rebind_if_deep)) ||
          library.section.find("fiberscope_private_allocation_tap") != nullptr) {
        ours_.push_back(&library);
      }
    }
  }

  [[nodiscard]] std::vector<Change> changes() const {
    std::vector<Change> changes;
    for (const auto relocations : {section_.data_relocations(), section_.call_relocations()}) {
      for (const Relocation& relocation : relocations) {
        if (const std::uintptr_t wrapper = wrapper_for(relocation)) {
          changes.push_back({slot_of(module_, relocation), wrapper});
        }
      }
    }
    return changes;
  }

 private:
  // Zero if the reference is to stay as it is.
  [[nodiscard]] std::uintptr_t wrapper_for(const Relocation& relocation) const {
    if (!is_call_slot(relocation) && !is_address_slot(relocation) &&
        !is_pointer_in_data(relocation)) {
      return 0;
    }
    const char* name = section_.name_of(section_.symbol(ELF64_R_SYM(relocation.r_info)));
    const auto defines = [&](const Library* library) { return library->function(name) != 0; };
    const auto ours = std::ranges::find_if(ours_, defines);
    // Where the program has a definition in front of ours, no other module reaches ours either.
    if (ours == ours_.end() || first_to_define(name, startup_) != *ours) return 0;
    // Code that holds an address is left alone, as is a pointer that cannot be stored in one piece.
    if (relocation.r_addend != 0 || relocation.r_offset % sizeof(void*) != 0 ||
        !is_in_data(module_, relocation) || scope_.empty()) {
      return 0;
    }
    // The API's functions forward nothing: a second copy of them would have a registry of its own.
    const std::uintptr_t wrapper = (*ours)->function(name);
    if (std::string_view(name).starts_with("fiberscope_")) return wrapper;
    const std::uintptr_t real = function_behind(**ours, name);
    return real != 0 && target_of(relocation, name) == real ? wrapper : 0;
  }

  // What find_next_function gives the wrapper, or zero if that is not certain.
  [[nodiscard]] std::uintptr_t function_behind(const Library& ours, const char* name) const {
    const std::span<const Library> later(&ours + 1, all_.data() + all_.size());
    const Library* first = first_to_define(name, later);
    if (first == nullptr) return 0;
    if (first >= startup_.data() + startup_.size()) {
      // Among plugins, the wrapper's choice depends on their flags and on when it is first called.
      if (first_to_define(name, {first + 1, all_.data() + all_.size()}) != nullptr) return 0;
      // It keeps its choice loaded for good, and the program may count on unloading this one.
      if (first == scope_.front()) return 0;
    }
    return first->function(name);
  }

  // Where the reference leads, or will lead once the loader has bound it.
  [[nodiscard]] std::uintptr_t target_of(const Relocation& relocation, const char* name) const {
    const std::uintptr_t value = *slot_of(module_, relocation);
    // Until the first call, a lazy slot points back into the module's PLT.
    if (!is_call_slot(relocation) || !module_holds(module_, value) ||
        value == section_.function_at(section_.find(name))) {
      return value;
    }
    const char* version = section_.version_of(ELF64_R_SYM(relocation.r_info));
    for (const Library* library : scope_) {
      const auto* symbol = library->section.find(name, version);
      if (symbol != nullptr) return library->section.function_at(symbol);
    }
    return 0;
  }

  const dl_phdr_info& module_;
  const DynamicSection section_;
  const std::vector<Library> all_;
  const std::span<const Library> startup_;
  const std::vector<const Library*> scope_;
  std::vector<const Library*> ours_;
};

// The whole pages that the loader made read-only after it had relocated the module.
std::span<std::byte> relro_of(const dl_phdr_info& module) noexcept {
  const auto page_start = [](std::uintptr_t address) {
    return reinterpret_cast<std::byte*>(address & -static_cast<std::uintptr_t>(getpagesize()));
  };
  for (const auto& part : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (part.p_type != PT_GNU_RELRO) continue;
    const std::uintptr_t start = module.dlpi_addr + part.p_vaddr;
    return {page_start(start), page_start(start + part.p_memsz)};
  }
  return {};
}

// All or none: a module whose malloc is wrapped and whose free is not would seem to leak.
void write_slots(const dl_phdr_info& module, std::span<const Change> changes) noexcept {
  const std::span<std::byte> relro = relro_of(module);
  const bool unprotect = std::ranges::any_of(changes, [&](const Change& change) {
    const auto* slot = reinterpret_cast<const std::byte*>(change.slot);
    return slot >= relro.data() && slot < relro.data() + relro.size();
  });
  if (unprotect && mprotect(relro.data(), relro.size(), PROT_READ | PROT_WRITE) != 0) return;
  for (const Change& change : changes) std::atomic_ref(*change.slot).store(change.wrapper);
  if (unprotect) mprotect(relro.data(), relro.size(), PROT_READ);
}

}  // namespace

void rebind_if_deep(const dl_phdr_info& module) noexcept {
  if (is_startup_module(module) || finds_wrappers_first(module)) return;
  try {
    write_slots(module, Rebinding(module).changes());
  } catch (const std::bad_alloc&) {
    // The module goes on as it would alone.
  }
}

}  // namespace fiberscope
