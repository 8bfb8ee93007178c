// Sends the context switches of a shared Boost.Context through their adapter.
//
// Up to 1.86 Boost exports its three functions under C names, and from 1.87 on under C++ names. One
// process can have both kinds, so each spelling has wrappers and real functions of its own.
#include <dlfcn.h>

#include "next_function.hpp"
#include "scheduler_hooks/adapters/fcontext_adapter.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/adapters/switch_code.hpp"

namespace fiberscope {
namespace {

// Before Boost 1.61 a jump took four arguments, and there was no ontop_fcontext.
using AnyJump = Transfer(void*, void*, void*, void*);

struct Spelling {
  Next<void*(void*, std::size_t, FiberEntry)> make;
  Next<AnyJump> jump;
  Next<Transfer(void*, void*, OnTop)> ontop;
  Fcontext functions{};
  // Null, or `functions`. The first make_fcontext sets it, before any switch that is tracked.
  std::atomic<const Fcontext*> tracked{};

  bool look_up() noexcept { return make.look_up() && jump.look_up() && ontop.look_up(); }
};

// For a plugin's Boost, which is outside the scope of RTLD_NEXT.
bool is_defined_beside(void* function, const char* name) noexcept {
  Dl_info home{};
  void* library =
      dladdr(function, &home) != 0 ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const bool has = library != nullptr && dlsym(library, name) != nullptr;
  if (library != nullptr) dlclose(library);
  // The program must not find our failure when it asks about its own.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the error for each thread.
  if (!has) dlerror();
  return has;
}

const Fcontext* begin_tracking(Spelling& boost) noexcept {
  // Its module also calls it directly, so it was redirected, and the stub sees every switch.
  if (switch_code::place_of(reinterpret_cast<std::uintptr_t>(boost.jump.get()))) return nullptr;
  if (find_next_function_if_any(boost.ontop.name()) == nullptr &&
      !is_defined_beside(reinterpret_cast<void*>(boost.make.get()), boost.ontop.name())) {
    refuse_layout("Boost.Context", "it has no ontop_fcontext, which came with Boost 1.61");
    return nullptr;
  }
  const auto jump = reinterpret_cast<void (*)()>(boost.jump.get());
  boost.functions = {boost.make.get(), reinterpret_cast<decltype(Fcontext::jump)>(jump),
                     boost.ontop.get()};
  boost.tracked.store(&boost.functions, std::memory_order_release);
  return &boost.functions;
}

// Apart, so that the usual jump saves no register.
[[gnu::noinline]] Transfer jump_untracked(void* to, void* data, void* third, void* fourth,
                                          Spelling& boost) {
  return boost.jump.get()(to, data, third, fourth);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

// A context that is not tracked is of an old Boost, or was made by a copy that is linked
// statically.
#define WRAP_BOOST(boost, make_name, jump_name, ontop_name)                             \
  static constinit Spelling boost{decltype(Spelling::make)(make_name),                  \
                                  decltype(Spelling::jump)(jump_name),                  \
                                  decltype(Spelling::ontop)(ontop_name)};               \
  [[maybe_unused]] static const bool looked_up_##boost = boost.look_up();               \
  FIBERSCOPE_API void* make_##boost(void*, std::size_t, FiberEntry) __asm__(make_name); \
  FIBERSCOPE_API Transfer jump_##boost(void*, void*, void*, void*) __asm__(jump_name);  \
  FIBERSCOPE_API Transfer ontop_##boost(void*, void*, OnTop) __asm__(ontop_name);       \
                                                                                        \
  void* make_##boost(void* top, std::size_t size, FiberEntry entry) {                   \
    static const Fcontext* const kReal = begin_tracking(boost);                         \
    return kReal != nullptr ? fiberscope_fcontext_make(top, size, entry, kReal)         \
                            : boost.make.get()(top, size, entry);                       \
  }                                                                                     \
                                                                                        \
  Transfer jump_##boost(void* to, void* data, void* third, void* fourth) {              \
    const Fcontext* real = boost.tracked.load(std::memory_order_acquire);               \
    if (real == nullptr) [[unlikely]] {                                                 \
      return jump_untracked(to, data, third, fourth, boost);                            \
    }                                                                                   \
    return fiberscope_fcontext_switch(to, data, nullptr, real);                         \
  }                                                                                     \
                                                                                        \
  Transfer ontop_##boost(void* to, void* data, OnTop function) {                        \
    const Fcontext* real = boost.tracked.load(std::memory_order_acquire);               \
    if (real == nullptr) [[unlikely]] {                                                 \
      return boost.ontop.get()(to, data, function);                                     \
    }                                                                                   \
    return fiberscope_fcontext_switch(to, data, function, real);                        \
  }

// NOLINTEND(bugprone-macro-parentheses)

WRAP_BOOST(c_names, "make_fcontext", "jump_fcontext", "ontop_fcontext")
// cmake/preload.map lets these through.
WRAP_BOOST(cxx_names, "_ZN5boost7context6detail13make_fcontextEPvmPFvNS1_10transfer_tEE",
           "_ZN5boost7context6detail13jump_fcontextEPvS2_",
           "_ZN5boost7context6detail14ontop_fcontextEPvS2_PFNS1_10transfer_tES3_E")

}  // namespace fiberscope
