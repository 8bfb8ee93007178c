// Notices each module after the loader has relocated it and before its constructors run.
//
// dlopen is not wrapped, because it looks for a library along its caller's RUNPATH and $ORIGIN.
// Instead this library exports __gmon_start__, gprof's hook, which the start-up code that the
// compiler links into every module calls first, if anyone defines it.
//
// Two kinds of module are noticed late, when their code may be running already. One that is linked
// with -nostartfiles, and opened with no ordinary module, is noticed at the next dlopen. In a
// program that is built with -pg, whose own hook takes every call, those that are there when this
// library's constructor runs are noticed then, and later ones never. dlmopen is not followed.
#pragma once

#include <link.h>

#include <cstddef>

namespace fiberscope {

// Called once for each load of a module, in the loader's order. Only the first four fields are set.
//
// It can run before this library's constructors, so it may use only constinit state. Inside dlopen
// it holds the loader's lock, so the module stays. It may call dl_iterate_phdr and change errno.
// It must not call dlopen, which even with RTLD_NOLOAD would run the module's constructors early.
void on_module_loaded(const dl_phdr_info& module) noexcept;

// How many modules came with the program. They lead the loader's list, and are never unloaded.
std::size_t startup_module_count() noexcept;
// For on_module_loaded: whether the module is one of those, and not one that dlopen brought.
bool is_startup_module(const dl_phdr_info& module) noexcept;

}  // namespace fiberscope
