find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/checks.cpp support/process.cpp support/seen.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC fiberscope_analysis GTest::gtest)
target_compile_definitions(test_support PRIVATE
  FIBERSCOPE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  FIBERSCOPE_LIB_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

# One GoogleTest program, test-NAME. Each case runs in a process of its own, labelled NAME.
# PROGRAMS are targets that its cases run.
function(fiberscope_test name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;LIBRARIES;PROGRAMS")
  add_executable(test-${name} ${_SOURCES})
  target_link_libraries(test-${name} PRIVATE
    ${_LIBRARIES} test_support nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
  # Test bodies are slow to optimise and gain nothing by it. Workloads are in libraries of their own.
  target_compile_options(test-${name} PRIVATE -O0 -g1)
  fiberscope_batch(test-${name})
  if(_PROGRAMS)
    add_dependencies(test-${name} ${_PROGRAMS})
  endif()
  gtest_discover_tests(test-${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 180 LABELS ${name})
endfunction()

# What gets profiled is built as users' programs are.
function(fiberscope_workload target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -O2 -fomit-frame-pointer)
endfunction()

add_library(test_work STATIC workloads/work.cpp)
fiberscope_workload(test_work)
add_library(test_fibers STATIC workloads/fiber.cpp workloads/strand.cpp)
fiberscope_workload(test_fibers)
target_link_libraries(test_fibers PUBLIC test_work fiberscope::fiberscope Boost::context)
# The loader's lazy binding needs more stack than the smallest fibers have.
target_link_options(test_fibers INTERFACE "LINKER:-z,now")

# Not position-independent, so that its load address and its bias differ.
add_executable(unwind-target stackwalk/target.c)
fiberscope_workload(unwind-target)
target_link_options(unwind-target PRIVATE -no-pie)
fiberscope_test(stackwalk
  SOURCES stackwalk/libdw_test.cpp stackwalk/made_up_test.cpp stackwalk/oracle_test.cpp
    stackwalk/other_process_test.cpp
  LIBRARIES fiberscope_stackwalk test_work PkgConfig::LIBDW
  PROGRAMS unwind-target)
fiberscope_test(session
  SOURCES session/api_test.cpp session/retention_test.cpp session/markers_test.cpp
    session/runtime_test.cpp session/tasks_test.cpp session/trace_test.cpp session/workers_test.cpp
  LIBRARIES test_fibers fiberscope::report
  PROGRAMS fiberscope_command)

fiberscope_test(units
  SOURCES units/layout_test.cpp units/listener_parts_test.cpp
    units/recording_test.cpp units/time_ledger_test.cpp
  LIBRARIES fiberscope_signals Boost::context)
# CI also runs these under ThreadSanitizer, which must see the tests' own threads. Each case needs a
# process of its own, because the first call of a hook turns the adapters off for good.
add_executable(test-races
  races/control_test.cpp races/events_test.cpp races/listener_test.cpp races/registry_test.cpp)
target_link_libraries(test-races PRIVATE fiberscope_profile_api GTest::gtest_main)
target_compile_options(test-races PRIVATE -O1 -g1)
fiberscope_batch(test-races)
fiberscope_sanitize(test-races)
gtest_discover_tests(test-races DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 180 LABELS races)

foreach(model handshake tasks)
  add_test(NAME Model.${model} COMMAND ./check ${model}.pml
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/model)
  set_tests_properties(Model.${model} PROPERTIES LABELS model)
endforeach()

add_subdirectory(programs)
fiberscope_test(record
  SOURCES record/command_test.cpp record/guide_test.cpp record/live_test.cpp record/runtimes_test.cpp
  LIBRARIES fiberscope_control
  PROGRAMS fiberscope_command fiberscope_libraries example-lua example-server boost-fiber
    boost-fiber-static boost-fiber-wrapped boost-coroutines simulation ucontext-session fully-static
    boost-profiled uv-loop locked-allocator hazard-host)
target_compile_definitions(test-record PRIVATE
  CMAKE_COMMAND="${CMAKE_COMMAND}" BUILD_DIR="${PROJECT_BINARY_DIR}")

add_subdirectory(exits)
add_subdirectory(hazards)
add_subdirectory(hooks)
add_subdirectory(loading)
add_subdirectory(manual)
add_subdirectory(names)
add_subdirectory(releases)
add_subdirectory(runtimes EXCLUDE_FROM_ALL)
add_subdirectory(switches)
add_subdirectory(outside)
add_subdirectory(kinds)
add_subdirectory(serve)
add_subdirectory(busy)

# scripts/test-install builds these as a user would. They are listed here to be linted.
add_library(install_programs OBJECT EXCLUDE_FROM_ALL
  install/markers.c install/session.c install/session.cpp)
target_link_libraries(install_programs PRIVATE fiberscope::fiberscope)
target_compile_options(install_programs PRIVATE -O0 -UNDEBUG -DWITH_ALLOC)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/analysis/CMakeLists.txt)
  add_subdirectory(analysis)
endif()
