# Shortens the build of scripts/demo, which has no build type and so neither -O nor -g.

# Most files are small, and would spend most of their time on these.
set(standard_headers <algorithm> <atomic> <chrono> <cmath> <deque> <functional> <map> <memory>
  <mutex> <optional> <random> <set> <span> <string> <unordered_map> <unordered_set> <variant>
  <vector>)

# Gives the targets the same options, so that they can share the first one's precompiled header.
function(fiberscope_compile_alike options first)
  target_precompile_headers(${first} PRIVATE ${standard_headers})
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
  foreach(target ${first} ${ARGN})
    # Left to CMake, programs would get -fPIE and libraries -fPIC.
    set_target_properties(${target} PROPERTIES
      POSITION_INDEPENDENT_CODE OFF CXX_VISIBILITY_PRESET hidden)
    target_compile_options(${target} PRIVATE -fPIC -DNDEBUG ${options})
  endforeach()
endfunction()

# -Og compiles faster even than -O0, which must emit every small function of every template.
fiberscope_compile_alike("-Og;-g0" fiberscope_stackwalk fiberscope_recording
  fiberscope_scheduler_hooks fiberscope_collector fiberscope_signals fiberscope_control
  fiberscope_profile_api fiberscope_heap fiberscope_preload fiberscope_elf fiberscope_inspect)
fiberscope_compile_alike("-Og;-g0"
  fiberscope_analysis fiberscope_viewer fiberscope_command_line fiberscope_command)
target_precompile_headers(fiberscope_analysis PRIVATE <fmt/format.h> <rapidjson/writer.h>)
# What is profiled is built as users build theirs.
fiberscope_compile_alike("-O2;-g" green example-server)
