fiberscope_module(profile_api
  c_errors.cpp
  fork.cpp
  listener_claim.cpp
  options.cpp
  profiler.cpp
  recording_api.cpp
  sample_callback.cpp
  serving.cpp
  session_api.cpp)
fiberscope_batch(fiberscope_profile_api)
target_link_libraries(fiberscope_profile_api PUBLIC fiberscope_signals fiberscope_control)

include(libraries.cmake)
add_subdirectory(alloc)
