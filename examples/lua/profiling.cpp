#include "profiling.hpp"

#include <fiberscope/runtime.h>

#include <array>
#include <csignal>
#include <string_view>

namespace {

constexpr std::size_t kDeepest = 64;

int on_trace_event(lua_State* lua) {
  const bool starts = lua_tostring(lua, 1) == std::string_view("start");
  fiberscope_phase(starts ? FIBERSCOPE_PHASE_JIT : nullptr);
  return 0;
}

}  // namespace

void safepoint(lua_State* coroutine) {
  if (fiberscope_ticks_due() == 0) return;
  std::array<lua_Debug, kDeepest> levels;
  std::array<fiberscope_frame, kDeepest> frames;
  std::size_t depth = 0;
  for (lua_Debug& level : levels) {
    if (lua_getstack(coroutine, static_cast<int>(depth), &level) == 0) break;
    lua_getinfo(coroutine, "nSl", &level);
    frames[depth++] = {level.name != nullptr ? level.name : "(anonymous)", level.short_src,
                       level.currentline > 0 ? static_cast<std::uint32_t>(level.currentline) : 0};
  }
  fiberscope_safepoint(frames.data(), depth);
}

Profiling::Profiling(lua_State* lua) : lua_(lua) {
  fiberscope_safepoint_mode(1);
  lua_getglobal(lua, "jit");
  lua_getfield(lua, -1, "attach");
  lua_pushcfunction(lua, on_trace_event);
  lua_pushstring(lua, "trace");
  lua_call(lua, 2, 0);
  lua_pop(lua, 1);

  // After a SIGPROF, LuaJIT leaves even a compiled loop at its next line, and calls this.
  luaJIT_profile_start(
      lua, "li1000", [](void*, lua_State* running, int, int) { safepoint(running); }, nullptr);
  // Its own timer is no finer than the kernel's tick, in which a function may come and go.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGPROF;
  const itimerspec period{{0, 500'000}, {0, 500'000}};
  timer_create(CLOCK_MONOTONIC, &event, &timer_);
  timer_settime(timer_, 0, &period, nullptr);
}

Profiling::~Profiling() {
  timer_delete(timer_);
  luaJIT_profile_stop(lua_);
  fiberscope_safepoint_mode(0);
}
