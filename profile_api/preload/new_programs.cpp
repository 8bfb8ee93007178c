// The calls that start another program, which inherits the caller's signal mask. It must get the
// mask that was asked for, not the one in which the profiler keeps its signal open; see
// signals/blanket_mask.hpp. The C library's calls among these do not pass through one another.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/pending_signal.hpp"

using namespace fiberscope;

namespace {

using Strings = char* const*;
using FileActions = const posix_spawn_file_actions_t*;
using Attributes = const posix_spawnattr_t*;

// A blocked signal stays pending across exec. The kernel takes back only those of timers.
template <typename Exec>
int replace_program(Exec exec) noexcept {
  const blanket_mask::AskedMaskScope mask;
  pending_signal::prepare_for_exec();
  const int result = exec();
  pending_signal::note_failed_exec();
  return result;
}

// Calls `exec` with the arguments up to the null one, and leaves `rest` behind that.
template <typename Exec>
int with_listed_arguments(const char* first, std::va_list& rest, Exec exec) noexcept {
  std::size_t count = 0;
  std::va_list counted;
  va_copy(counted, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto* arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(arguments);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)

// The wrapper has a name of its own in C++, because the headers declare some of these noexcept.
#define WRAPPER(Result, name, parameters)                                 \
  FIBERSCOPE_NEXT(name, Result parameters);                               \
  extern "C" FIBERSCOPE_API Result wrap_##name parameters __asm__(#name); \
  Result wrap_##name parameters

#define EXEC(name, parameters, arguments)                   \
  WRAPPER(int, name, parameters) {                          \
    auto* const next = next_##name.get();                   \
    return replace_program([&] { return next arguments; }); \
  }

#define SPAWN(Result, name, parameters, arguments) \
  WRAPPER(Result, name, parameters) {              \
    const blanket_mask::AskedMaskScope mask;       \
    return next_##name.get() arguments;            \
  }

// clang-format off
EXEC(execve, (const char* a, Strings b, Strings c), (a, b, c))
EXEC(execv, (const char* a, Strings b), (a, b))
EXEC(execvp, (const char* a, Strings b), (a, b))
EXEC(execvpe, (const char* a, Strings b, Strings c), (a, b, c))
EXEC(fexecve, (int a, Strings b, Strings c), (a, b, c))
EXEC(execveat, (int a, const char* b, Strings c, Strings d, int e), (a, b, c, d, e))

SPAWN(int, posix_spawn, (pid_t* a, const char* b, FileActions c, Attributes d, Strings e, Strings f), (a, b, c, d, e, f))
SPAWN(int, posix_spawnp, (pid_t* a, const char* b, FileActions c, Attributes d, Strings e, Strings f), (a, b, c, d, e, f))
SPAWN(int, system, (const char* a), (a))
SPAWN(FILE*, popen, (const char* a, const char* b), (a, b))
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

FIBERSCOPE_API int execl(const char* path, const char* arg, ...) noexcept {
  std::va_list rest;
  va_start(rest, arg);
  const int result =
      with_listed_arguments(arg, rest, [&](Strings all) { return wrap_execv(path, all); });
  va_end(rest);
  return result;
}

FIBERSCOPE_API int execlp(const char* file, const char* arg, ...) noexcept {
  std::va_list rest;
  va_start(rest, arg);
  const int result =
      with_listed_arguments(arg, rest, [&](Strings all) { return wrap_execvp(file, all); });
  va_end(rest);
  return result;
}

FIBERSCOPE_API int execle(const char* path, const char* arg, ...) noexcept {
  std::va_list rest;
  va_start(rest, arg);
  const int result = with_listed_arguments(
      arg, rest, [&](Strings all) { return wrap_execve(path, all, va_arg(rest, Strings)); });
  va_end(rest);
  return result;
}
}
