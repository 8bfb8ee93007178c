// Makes any Boost.Context look like that of 1.87, whose C++ functions only call the assembly.
// scripts/test-current tries the real one.
#include "new_boost.hpp"

namespace boost::context::detail {

static int made = 0;

int contexts_made() { return made; }

void* make_fcontext(void* top, std::size_t size, void (*entry)(transfer_t)) {
  ++made;
  return ::make_fcontext(top, size, entry);
}

transfer_t jump_fcontext(void* to, void* data) { return ::jump_fcontext(to, data); }

transfer_t ontop_fcontext(void* to, void* data, transfer_t (*function)(transfer_t)) {
  return ::ontop_fcontext(to, data, function);
}

}  // namespace boost::context::detail
