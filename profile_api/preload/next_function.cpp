#include "next_function.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "scheduler_hooks/errno_guard.hpp"

namespace fiberscope {
namespace {

bool is_in_this_library(const void* address) noexcept {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(address, &theirs) != 0 &&
         dladdr(reinterpret_cast<const void*>(is_in_this_library), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

// A plugin's libraries are outside the scope of RTLD_NEXT, and yet their calls come to us.
void* search_plugins(const char* name) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* out) {
        static_cast<std::vector<std::string>*>(out)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    void* found = dlsym(library, name);
    Dl_info home{};
    // Its address is kept for good, so its library has to stay.
    const bool usable = found != nullptr && !is_in_this_library(found) &&
                        dladdr(found, &home) != 0 &&
                        dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    dlclose(library);
    if (usable) return found;
  }
  return nullptr;
}

}  // namespace

void* find_next_function_if_any(const char* name) noexcept {
  const ErrnoGuard errno_guard;
  void* found = dlsym(RTLD_NEXT, name);
  // The program must not find our failure when it asks about its own.
  if (found == nullptr) dlerror();
  return found;
}

void* find_next_function(const char* name) noexcept {
  const ErrnoGuard errno_guard;
  void* found = find_next_function_if_any(name);
  if (found == nullptr) found = search_plugins(name);
  if (found != nullptr) return found;
  std::fprintf(stderr, "fiberscope: the program calls %s, which no library defines\n", name);
  std::abort();
}

}  // namespace fiberscope
