foreach(letter a b)
  add_library(plugin-${letter} MODULE host/plugin.cpp)
  fiberscope_workload(plugin-${letter})
  set_target_properties(plugin-${letter} PROPERTIES PREFIX "")
  target_compile_definitions(plugin-${letter} PRIVATE PLUGIN_FUNCTION=plugin_${letter}_spins)
endforeach()

add_library(hazard_scenarios OBJECT host/allocations.cpp host/loader.cpp host/main.cpp
  host/masks.cpp host/oddities.cpp host/processes.cpp host/soak.cpp host/stacks.cpp host/waits.cpp)
fiberscope_batch(hazard_scenarios)
fiberscope_workload(hazard_scenarios)
target_compile_options(hazard_scenarios PRIVATE -fsized-deallocation)
target_link_libraries(hazard_scenarios PUBLIC test_fibers PkgConfig::LIBUV)
target_compile_definitions(hazard_scenarios PRIVATE
  FIBERSCOPE_LIB_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
fiberscope_program(hazard-host $<TARGET_OBJECTS:hazard_scenarios> test_fibers PkgConfig::LIBUV)
fiberscope_program(leak-checked-host $<TARGET_OBJECTS:hazard_scenarios> test_fibers PkgConfig::LIBUV
  -fsanitize=address)

fiberscope_program(locked-allocator locked_allocator.c)
fiberscope_program(late-loader late_loader.c)
target_include_directories(late-loader PRIVATE
  $<TARGET_PROPERTY:fiberscope,INTERFACE_INCLUDE_DIRECTORIES>)

fiberscope_program(sanitized-host ../programs/boost_fiber.cpp test_work Boost::fiber
  -fsanitize=address)
target_compile_options(sanitized-host PRIVATE -fsanitize=address)

# The optimiser sees the program and the hooks at once, as it would in a build of the user's own.
set(hooks ${PROJECT_SOURCE_DIR}/scheduler_hooks)
fiberscope_program(migrating-marker
  "migrating_marker.cpp;../workloads/fiber.cpp;${hooks}/hooks.cpp;${hooks}/markers.cpp"
  fiberscope_profile_api test_work Boost::context -flto=auto -O2)
target_compile_options(migrating-marker PRIVATE -flto)

fiberscope_test(hazards
  SOURCES allocations_test.cpp masks_test.cpp processes_test.cpp signals_test.cpp soak_test.cpp
    stacks_test.cpp
  PROGRAMS fiberscope_command hazard-host plugin-a plugin-b late-loader locked-allocator
    leak-checked-host migrating-marker sanitized-host)
