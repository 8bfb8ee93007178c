# For a project that builds the libraries only to try another compiler or processor.
#
# Two thirds of the build would go on the standard headers, and on optimising code that has nothing
# to do with either.
set(standard_headers <algorithm> <atomic> <chrono> <cmath> <deque> <functional> <map> <memory>
  <mutex> <optional> <random> <span> <string> <unordered_map> <vector>)
function(share_headers level first)
  target_precompile_headers(${first} PRIVATE ${standard_headers})
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
  foreach(target ${first} ${ARGN})
    target_compile_options(${target} PRIVATE ${level})
  endforeach()
endfunction()
share_headers(-O2 fiberscope_stackwalk fiberscope_scheduler_hooks fiberscope_preload)
share_headers(-O0 fiberscope_recording fiberscope_signals fiberscope_profile_api)
