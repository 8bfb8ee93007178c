// Embeds LuaJIT, with each coroutine as a task. Try:
//
//   fiberscope record -- example-lua && fiberscope report --phases profile.fscope
#include <cstdio>
#include <cstring>
#include <deque>
#include <fiberscope/markers.hpp>

#include "profiling.hpp"

namespace {

constexpr const char* kScript = R"(
local function count_primes(limit)
  local count = 0
  for n = 2, limit do
    local divisor = 2
    while divisor * divisor <= n and n % divisor ~= 0 do divisor = divisor + 1 end
    if divisor * divisor > n then count = count + 1 end
  end
  return count
end

local function build_tables(count)
  local list = {}
  for i = 1, count do list[i] = {tostring(i)} end
  return #list
end

local function compile_loops(count)
  for _ = 1, count do load("local x = 0 for i = 1, 99 do x = x + math.sin(i) end", "=loop")() end
end

spawn("primes", function() while true do count_primes(80000) coroutine.yield() end end)
spawn("tables", function() while true do build_tables(60000) coroutine.yield() end end)
spawn("loops", function() while true do compile_loops(40) coroutine.yield() end end)
spawn("native", function() while true do checksum(4000000) coroutine.yield() end end)
)";

struct Coroutine {
  lua_State* state;
  int reference;  // Keeps it from the collector.
  fiberscope_task* task;
};
std::deque<Coroutine> ready;

int spawn(lua_State* lua) {
  const char* name = luaL_checkstring(lua, 1);
  lua_State* state = lua_newthread(lua);
  lua_pushvalue(lua, 2);
  lua_xmove(lua, state, 1);
  const fiberscope_task_info info{.size = sizeof info, .pointer = state, .name = name};
  ready.push_back({state, luaL_ref(lua, LUA_REGISTRYINDEX), fiberscope_task_create(&info)});
  fiberscope_task_ready(ready.back().task);
  return 0;
}

int checksum(lua_State* lua) {
  const lua_Integer rounds = luaL_checkinteger(lua, 1);
  std::uint32_t sum = 1;
  {
    const fiberscope::WorkerPhase phase(FIBERSCOPE_PHASE_FOREIGN);
    for (lua_Integer i = 0; i < rounds; ++i) sum = sum * 31 + (sum >> 7);
  }
  safepoint(lua);
  lua_pushnumber(lua, sum);
  return 1;
}

// LuaJIT does not say when it collects, so this host decides. The task that went over pays.
void collect_if_due(lua_State* lua) {
  constexpr int kLimitKib = 8192;
  if (lua_gc(lua, LUA_GCCOUNT, 0) > kLimitKib) {
    const fiberscope::WorkerPhase phase(FIBERSCOPE_PHASE_GC);
    const fiberscope::Interval collection("collection");
    lua_gc(lua, LUA_GCCOLLECT, 0);
  }
  lua_gc(lua, LUA_GCSTOP, 0);
  fiberscope::counter("Lua heap, KiB", lua_gc(lua, LUA_GCCOUNT, 0));
}

void switch_to(fiberscope_task* task) {
  fiberscope_switch_begin();
  fiberscope_switch_end(task);
}

void give_turn(lua_State* lua, const Coroutine& coroutine) {
  switch_to(coroutine.task);
  const int status = lua_resume(coroutine.state, 0);
  collect_if_due(lua);
  safepoint(coroutine.state);
  switch_to(nullptr);
  if (status == LUA_YIELD) {
    fiberscope_task_ready(coroutine.task);
    return ready.push_back(coroutine);
  }
  if (status != 0) std::fprintf(stderr, "%s\n", lua_tostring(coroutine.state, -1));
  fiberscope_task_end(coroutine.task);
  luaL_unref(lua, LUA_REGISTRYINDEX, coroutine.reference);
}

}  // namespace

int main() {
  constexpr int kTurns = 200;
  lua_State* lua = luaL_newstate();
  luaL_openlibs(lua);
  lua_register(lua, "spawn", spawn);
  lua_register(lua, "checksum", checksum);
  {
    const Profiling profiling(lua);
    if (luaL_loadbuffer(lua, kScript, std::strlen(kScript), "=app.lua") != 0 ||
        lua_pcall(lua, 0, 0, 0) != 0) {
      std::fprintf(stderr, "%s\n", lua_tostring(lua, -1));
      return 1;
    }
    for (int turn = 0; turn < kTurns && !ready.empty(); ++turn) {
      const Coroutine next = ready.front();
      ready.pop_front();
      give_turn(lua, next);
    }
  }
  lua_close(lua);
}
