# `fiberscope serve`, and what a fleet does to a process: containers and deploys.

add_executable(serve-host host.cpp)
target_link_libraries(serve-host PRIVATE Boost::fiber)
target_link_options(serve-host PRIVATE -no-pie -fno-sanitize=all)
target_compile_options(serve-host PRIVATE -g -fno-sanitize=all)
fiberscope_workload(serve-host)
add_executable(serve-named named.cpp)
target_link_libraries(serve-named PRIVATE fiberscope::fiberscope Boost::fiber)
fiberscope_workload(serve-named)

fiberscope_test(serve
  SOURCES containers_test.cpp deploys_test.cpp endpoints_test.cpp refusals_test.cpp
  PROGRAMS fiberscope_command fiberscope_libraries example-server serve-host serve-named
    busy-confined)

# It needs Go and Prometheus, so it is not among ctest's cases.
add_executable(test-serve-consumers EXCLUDE_FROM_ALL consumers_test.cpp)
target_link_libraries(test-serve-consumers PRIVATE
  test_support nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_options(test-serve-consumers PRIVATE -O0 -g1)
add_dependencies(test-serve-consumers fiberscope_command fiberscope_libraries serve-host)

foreach(target test-serve test-serve-consumers)
  target_include_directories(${target} SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endforeach()
