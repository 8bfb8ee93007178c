# The libraries that a profiled program loads.

# Nothing inside refers to the API's functions, so an archive would leave them out.
set(api_objects
  $<TARGET_OBJECTS:fiberscope_scheduler_hooks> $<TARGET_OBJECTS:fiberscope_profile_api>)

fiberscope_shared_library(fiberscope fiberscope ${PROJECT_SOURCE_DIR}/cmake/api.map ${api_objects})

# All of the above and the interposers. Where both are loaded this one comes first, and takes
# every call.
fiberscope_shared_library(fiberscope_preload fiberscope-preload
  ${PROJECT_SOURCE_DIR}/cmake/preload.map
  ${api_objects}
  preload/call_scope.cpp
  preload/contexts.cpp
  preload/credentials.cpp
  preload/next_function.cpp
  preload/process.cpp
  preload/recorded_process.cpp
  preload/signal_calls.cpp
  preload/waits.cpp
  preload/${FIBERSCOPE_PROCESSOR}.cpp)
fiberscope_runs_on_fibers(fiberscope_preload)
# Fortified headers define some of the functions that are wrapped.
target_compile_options(fiberscope_preload PRIVATE -U_FORTIFY_SOURCE)
target_link_libraries(fiberscope_preload PRIVATE ${CMAKE_DL_LIBS})
# A program may link it only for the sake of a library that switches contexts.
target_link_options(fiberscope_preload INTERFACE
  "LINKER:--push-state,--no-as-needed,$<TARGET_LINKER_FILE:fiberscope::preload>,--pop-state")

foreach(library fiberscope fiberscope_preload)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:fiberscope_profile_api>)
  # With a C++ library of its own, all that it allocates goes through heap.cpp, and a host may bring
  # any version of that library. The sanitizers need to see the allocations.
  if(NOT FIBERSCOPE_SANITIZE)
    target_sources(${library} PRIVATE heap.cpp)
    target_link_options(${library} PRIVATE -static-libstdc++ "LINKER:--exclude-libs,libstdc++.a")
  endif()
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/scheduler_hooks/include>)
endforeach()
