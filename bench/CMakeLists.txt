find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)
add_compile_options(-O2 -fomit-frame-pointer)

add_executable(bench-table table/busy.cpp table/kinds.cpp table/main.cpp table/measure.cpp
  table/outside.cpp table/serve.cpp)
target_link_libraries(bench-table PRIVATE test_support nlohmann_json::nlohmann_json)
target_compile_definitions(bench-table PRIVATE
  GO_PROBE="${CMAKE_CURRENT_SOURCE_DIR}/probes/goroutines.go")
target_compile_options(bench-table PRIVATE -O0 -g1)

function(fiberscope_probe name source)
  add_executable(bench-${name} ${source})
  target_link_libraries(bench-${name} PRIVATE ${ARGN})
  # The loader's lazy binding needs more stack than the smallest fibers have.
  target_link_options(bench-${name} PRIVATE "LINKER:-z,now")
  add_dependencies(bench-table bench-${name})
endfunction()

add_library(bench_gaps OBJECT probes/gaps.cpp)
add_library(bench-gaps-loop MODULE $<TARGET_OBJECTS:bench_gaps>)
set_target_properties(bench-gaps-loop PROPERTIES PREFIX "")
add_dependencies(bench-table bench-gaps-loop fiberscope_command example-server
  busy-calls busy-confined busy-shares outside-forbid outside-host)

fiberscope_probe(gaps $<TARGET_OBJECTS:bench_gaps>)
fiberscope_probe(crowd probes/crowd.cpp fiberscope::fiberscope Boost::context)
fiberscope_probe(find-switches probes/find_switches.cpp fiberscope_inspect)
fiberscope_probe(followed probes/followed.cpp
  ${BOOST_FIBER_ARCHIVE} ${BOOST_CONTEXT_ARCHIVE} benchmark::benchmark_main)
fiberscope_probe(make-samples probes/make_samples.cpp fiberscope_recording)
fiberscope_probe(mallocs probes/mallocs.cpp ${CMAKE_DL_LIBS})
fiberscope_probe(markers probes/markers.cpp fiberscope::fiberscope benchmark::benchmark_main)
fiberscope_probe(parked probes/parked.cpp Boost::fiber)
fiberscope_probe(switches probes/switches.cpp
  fiberscope::fiberscope Boost::fiber benchmark::benchmark_main)
fiberscope_probe(unwind probes/unwind.cpp
  fiberscope_stackwalk fiberscope_scheduler_hooks PkgConfig::LIBUNWIND benchmark::benchmark_main)
