#include "next_function.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/errno_guard.hpp"

namespace fiberscope {
namespace {

bool is_in_this_library(const void* address) noexcept {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(address, &theirs) != 0 &&
         dladdr(reinterpret_cast<const void*>(is_in_this_library), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

// The loader's lock is not held between two of these. It allocates nothing, because operator new
// is among the functions that are looked for.
struct NthObject {
  std::size_t to_skip;
  std::array<char, PATH_MAX> path{};

  bool find() noexcept {
    const auto visit = [](dl_phdr_info* info, std::size_t, void* raw) {
      auto& self = *static_cast<NthObject*>(raw);
      if (self.to_skip-- != 0) return 0;
      std::strncpy(self.path.data(), info->dlpi_name, self.path.size() - 1);
      return 1;
    };
    return dl_iterate_phdr(visit, this) != 0;
  }
};

// A plugin's libraries are outside the scope of RTLD_NEXT, and yet their calls come to us.
[[gnu::noinline]] void* search_plugins(const char* name) noexcept {
  for (std::size_t index = 0;; ++index) {
    NthObject object{index};
    if (!object.find()) return nullptr;
    void* library = dlopen(object.path.data(), RTLD_LAZY | RTLD_NOLOAD);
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
}

}  // namespace

void* find_next_function_if_any(const char* name) noexcept {
  const ErrnoGuard errno_guard;
  void* found = dlsym(RTLD_NEXT, name);
  // Before glibc 2.36, that finds the oldest version, in which these two run a bad file as a
  // script.
  if (std::string_view(name).starts_with("posix_spawn")) {
    if (found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
      found = dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
    dlerror();
  }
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
