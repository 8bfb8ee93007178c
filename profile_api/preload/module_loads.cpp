#include "module_loads.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <utility>

#include "base/errno_guard.hpp"
#include "dynamic_section.hpp"

namespace fiberscope {
namespace {

using Hook = void (*)();
constexpr const char* kHookName = "__gmon_start__";

struct KnownModule {
  ElfW(Addr) bias;
  const char* name;
  const ElfW(Phdr) * headers;
  std::size_t name_hash;  // The name's memory is used again once the module is gone.
  // How many loads the process had made when this one was noticed. One dlopen's modules share it.
  unsigned long long loads;
  Hook own_hook;  // Its definition of __gmon_start__, if it has one and is not this library.
  ElfW(Half) header_count;
  bool has_called;  // Its start-up code, which runs once in a load, has called the hook.
  bool announced;
};

// The loader's list as it was last seen. Only the pages in use take memory. Each module needs
// several mappings, so the kernel's default limit on those is reached first.
constinit std::array<KnownModule, 16384> known_modules{};
constinit std::size_t known_count = 0;
constinit std::size_t first_unannounced = 0;
constinit unsigned long long loads_seen = 0;
constinit std::atomic<std::size_t> startup_count;
constinit bool constructed = false;

// Until `visit` returns true.
template <typename Visit>
void for_each_module(Visit visit) noexcept {
  dl_iterate_phdr([](dl_phdr_info* module, std::size_t,
                     void* raw) -> int { return (*static_cast<Visit*>(raw))(*module); },
                  &visit);
}

// The variables above are guarded by the lock of the loader's list, which may be taken twice.
template <typename Work>
void with_list_locked(Work work) noexcept {
  for_each_module([&](const dl_phdr_info&) { return work(), true; });
}

std::size_t hash_of_name(const dl_phdr_info& module) noexcept {
  return std::hash<std::string_view>()(module.dlpi_name);
}

// Its place in known_modules, from `start` on, or known_count. A module that was unloaded, and
// loaded again at the same address, looks as it did.
std::size_t place_of(const dl_phdr_info& module, std::size_t start = 0) noexcept {
  for (; start < known_count; ++start) {
    const KnownModule& known = known_modules[start];
    if (known.bias == module.dlpi_addr && known.headers == module.dlpi_phdr &&
        known.name_hash == hash_of_name(module)) {
      break;
    }
  }
  return start;
}

KnownModule describe_new(const dl_phdr_info& module) noexcept {
  const DynamicSection section(module);
  const bool is_ours = module_holds(module, reinterpret_cast<std::uintptr_t>(&known_count));
  const std::uintptr_t hook = is_ours ? 0 : section.function_at(section.find(kHookName));
  return {.bias = module.dlpi_addr,
          .name = module.dlpi_name,
          .headers = module.dlpi_phdr,
          .name_hash = hash_of_name(module),
          .loads = module.dlpi_adds,
          .own_hook = reinterpret_cast<Hook>(hook),
          .header_count = module.dlpi_phnum};
}

// The loader appends to its list, so all that follows a new module is new. `fresh` names by its
// program headers one that is new whatever it looks like.
void read_list(const ElfW(Phdr) * fresh) noexcept {
  std::size_t count = 0;
  std::size_t next_old = 0;
  for_each_module([&](const dl_phdr_info& module) {
    const std::size_t place = module.dlpi_phdr == fresh ? known_count : place_of(module, next_old);
    known_modules[count++] = place < known_count ? known_modules[place] : describe_new(module);
    next_old = std::min(place + 1, known_count);
    loads_seen = module.dlpi_adds;
    return count == known_modules.size();
  });
  known_count = count;
  first_unannounced = 0;
  if (startup_count.load() == 0) startup_count.store(count);
}

// The definition that the caller would have reached without ours: one that came with the program,
// else one that came with the same dlopen. One that precedes ours has had the call already.
Hook hook_behind_ours(const KnownModule& caller) noexcept {
  bool behind = false;
  for (std::size_t place = 0; place < known_count; ++place) {
    const KnownModule& known = known_modules[place];
    const bool in_scope = place < startup_count.load() ? behind : known.loads == caller.loads;
    if (in_scope && known.own_hook != nullptr) return known.own_hook;
    if (!behind) {
      behind = module_holds({known.bias, known.name, known.headers, known.header_count},
                            reinterpret_cast<std::uintptr_t>(&known_count));
    }
  }
  return nullptr;
}

// Returns the hook to pass the call on to, or null.
//
// The list is read only on the first call, or when dlopen has brought the caller. No other thread
// can then be in the middle of a load, with a module that is listed and not yet relocated.
Hook note_call_from(std::uintptr_t address) noexcept {
  if (known_count == 0) read_list(nullptr);
  std::optional<dl_phdr_info> caller;
  for_each_module([&](const dl_phdr_info& module) {
    if (module_holds(module, address)) caller = module;
    return caller.has_value();
  });
  if (!caller) return nullptr;

  std::size_t place = place_of(*caller);
  const bool is_new =
      place == known_count || (place >= startup_count.load() && known_modules[place].has_called &&
                               known_modules[place].loads != caller->dlpi_adds);
  if (is_new && (place == known_count || loads_seen != caller->dlpi_adds)) {
    read_list(caller->dlpi_phdr);
    place = place_of(*caller);
    if (place == known_count) return nullptr;
  } else if (is_new) {
    // It was loaded again, and passed for the old one when a library that it needs called.
    known_modules[place] = describe_new(*caller);
    first_unannounced = std::min(first_unannounced, place);
  }
  known_modules[place].has_called = true;
  return hook_behind_ours(known_modules[place]);
}

void announce_new_modules() noexcept {
  for (;;) {
    std::optional<dl_phdr_info> module;
    with_list_locked([&] {
      while (!module && first_unannounced < known_count) {
        KnownModule& known = known_modules[first_unannounced++];
        if (std::exchange(known.announced, true)) continue;
        module = {known.bias, known.name, known.headers, known.header_count};
      }
    });
    if (!module) return;
    on_module_loaded(*module);
  }
}

[[gnu::noinline]] Hook handle_hook_call(void* return_address) noexcept {
  const ErrnoGuard errno_guard;
  Hook next = nullptr;
  with_list_locked(
      [&] { next = note_call_from(reinterpret_cast<std::uintptr_t>(return_address)); });
  announce_new_modules();
  return next;
}

[[gnu::constructor]] void notice_startup_modules() {
  const ErrnoGuard errno_guard;
  constructed = true;
  with_list_locked([] {
    if (known_count == 0) read_list(nullptr);
  });
  announce_new_modules();
}

}  // namespace

std::size_t startup_module_count() noexcept { return startup_count.load(); }

bool is_startup_module(const dl_phdr_info& module) noexcept {
  bool found = false;
  with_list_locked([&] { found = place_of(module) < startup_count.load(); });
  return found;
}

extern "C" __attribute__((visibility("default"), no_sanitize("address", "thread"))) void
__gmon_start__() {  // NOLINT(bugprone-reserved-identifier): the C library's name.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  // Instrumented code cannot run until the sanitizer's runtime has started.
  if (!constructed) return;
#endif
  // A module that does not need the C library can start before it does.
  if (!constructed && environ == nullptr) return;
  if (const Hook next = handle_hook_call(__builtin_return_address(0))) next();
}

}  // namespace fiberscope
