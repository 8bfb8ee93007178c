fiberscope_module(profile_api c_errors.cpp listener_claim.cpp options.cpp recording_api.cpp
  serving.cpp session_api.cpp)
fiberscope_batch(fiberscope_profile_api)
target_link_libraries(fiberscope_profile_api PUBLIC fiberscope_signals)

include(libraries.cmake)
add_subdirectory(alloc)
