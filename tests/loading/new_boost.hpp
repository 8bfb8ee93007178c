// Boost.Context's three functions in both spellings: C names up to 1.86, and C++ names from 1.87.
#pragma once

#include <cstddef>

namespace boost::context::detail {

struct transfer_t {
  void* context;
  void* data;
};

void* make_fcontext(void* top, std::size_t size, void (*entry)(transfer_t));
transfer_t jump_fcontext(void* to, void* data);
transfer_t ontop_fcontext(void* to, void* data, transfer_t (*function)(transfer_t));

// Not Boost's: how many contexts have been made through the C++ name.
int contexts_made();

}  // namespace boost::context::detail

using boost::context::detail::transfer_t;

extern "C" {
void* make_fcontext(void* top, std::size_t size, void (*entry)(transfer_t));
transfer_t jump_fcontext(void* to, void* data);
transfer_t ontop_fcontext(void* to, void* data, transfer_t (*function)(transfer_t));
}
