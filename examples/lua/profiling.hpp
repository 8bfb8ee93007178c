// Tells fiberscope what LuaJIT is running. Compiled Lua has no frames that a signal could walk.
#pragma once

#include <ctime>
#include <lua.hpp>

// Gives the ticks that are waiting the Lua stack of this coroutine.
void safepoint(lua_State* coroutine);

// While it lives, the calling thread is sampled at safepoints, and compiling is a phase.
class Profiling {
 public:
  explicit Profiling(lua_State* lua);
  Profiling(const Profiling&) = delete;
  Profiling& operator=(const Profiling&) = delete;
  ~Profiling();

 private:
  lua_State* lua_;
  timer_t timer_{};
};
