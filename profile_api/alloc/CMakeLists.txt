# Stands in front of the allocator. It is a library of its own, so that only the programs whose
# allocations are wanted have anything in that path.
fiberscope_shared_library(fiberscope_alloc fiberscope-alloc ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  allocator.cpp ../preload/next_function.cpp)
target_include_directories(fiberscope_alloc PRIVATE
  $<TARGET_PROPERTY:fiberscope_signals,INTERFACE_INCLUDE_DIRECTORIES>)
# It runs before a sanitizer's runtime has started, and must not need the C++ library.
target_compile_options(fiberscope_alloc PRIVATE
  -O2 -fno-sanitize=all -fno-exceptions -fasynchronous-unwind-tables -fno-plt)
target_link_libraries(fiberscope_alloc PRIVATE ${CMAKE_DL_LIBS})
fiberscope_link_first(alloc)
