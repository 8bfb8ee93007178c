find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/process.cpp support/seen.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC fiberscope_analysis)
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
  if(_PROGRAMS)
    add_dependencies(test-${name} ${_PROGRAMS})
  endif()
  gtest_discover_tests(test-${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 180 LABELS ${name})
endfunction()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/analysis/CMakeLists.txt)
  add_subdirectory(analysis)
endif()
