// Stands in for the preload library's on_module_loaded, and prints each module that it is told of.
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "../../profile_api/preload/module_loads.hpp"

void fiberscope::on_module_loaded(const dl_phdr_info& module) noexcept {
  const char* slash = std::strrchr(module.dlpi_name, '/');
  if (slash != nullptr && std::strstr(slash, "/libloud-") != nullptr) {
    std::printf("%s %s\n", is_startup_module(module) ? "startup" : "opened", slash + 1);
  }
  errno = EDOM;
}
