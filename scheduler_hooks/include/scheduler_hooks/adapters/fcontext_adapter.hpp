// Drives the registry from Boost.Context's three switch functions.
//
// These are exported for libfiberscope-static-boost.a, which old programs keep a copy of: their
// signatures are fixed. They are not meant to be called by hand.
#pragma once

#include <cstddef>

#include "fiberscope/hooks.h"

namespace fiberscope {

// Laid out like boost::context::detail::transfer_t.
struct Transfer {
  void* context;
  void* data;
};

using FiberEntry = void (*)(Transfer);
using OnTop = Transfer (*)(Transfer);

// Boost's own functions.
struct Fcontext {
  void* (*make)(void* top, std::size_t size, FiberEntry entry);
  Transfer (*jump)(void* to, void* data);
  Transfer (*ontop)(void* to, void* data, OnTop function);
};

extern "C" {
FIBERSCOPE_API void* fiberscope_fcontext_make(void* top, std::size_t size, FiberEntry entry,
                                              const Fcontext* real);
// A jump when `function` is null. The leaving stack is walked from the caller's frame.
FIBERSCOPE_API Transfer fiberscope_fcontext_switch(void* to, void* data, OnTop function,
                                                   const Fcontext* real);
}

}  // namespace fiberscope
