# Shortens the build of scripts/demo, which has no build type and so neither -O nor -g. Only what
# runs while a worker is sampled, and the example itself, is optimised.

# Most files are small, and would spend most of their time on these.
set(standard_headers <algorithm> <atomic> <chrono> <cmath> <deque> <functional> <map> <memory>
  <mutex> <optional> <random> <set> <span> <string> <unordered_map> <unordered_set> <variant>
  <vector>)

# A precompiled header serves only targets with the same options.
function(fiberscope_compile_alike options first)
  target_precompile_headers(${first} PRIVATE ${standard_headers})
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
  foreach(target ${first} ${ARGN})
    # Programs would get -fPIE instead.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC -DNDEBUG ${options})
  endforeach()
endfunction()

fiberscope_compile_alike(-O1 fiberscope_stackwalk fiberscope_scheduler_hooks fiberscope_collector
  fiberscope_signals fiberscope_heap fiberscope_preload)
fiberscope_compile_alike(-O0 fiberscope_elf fiberscope_recording fiberscope_control
  fiberscope_profile_api fiberscope_inspect fiberscope_analysis fiberscope_viewer
  fiberscope_command_line fiberscope_command)
# Reports take the example's source lines from its debug information.
fiberscope_compile_alike("-O2;-g1" green example-server)
