# Programs that know nothing of fiberscope, read from outside: live, and in core files.

# A sanitizer would catch their faults, and its shadow memory would fill their core files.
function(outside_program name source)
  fiberscope_program(outside-${name} ${source} ${ARGN} -pthread -fno-sanitize=all)
  target_compile_options(outside-${name} PRIVATE -fno-sanitize=all)
  target_link_options(outside-${name} PRIVATE "LINKER:--build-id")
endfunction()

add_library(outside_churn OBJECT churn.c)
fiberscope_workload(outside_churn)
target_compile_options(outside_churn PRIVATE -g -fno-sanitize=all)
set(churn $<TARGET_OBJECTS:outside_churn>)
outside_program(churn ${churn} own_routines)
outside_program(churn-stripped ${churn} own_routines -s)
outside_program(churn-static ${churn} own_routines -static)
outside_program(churn-bare ${churn} own_routines -static -s)
outside_program(host host.c)
outside_program(forbid forbid.c)
fiberscope_program(outside-prepared prepared.cpp green)

fiberscope_test(outside
  SOURCES cores_test.cpp harm_test.cpp ledger_test.cpp listing_test.cpp refusals_test.cpp
    sampling_test.cpp
  LIBRARIES fiberscope_inspector
  PROGRAMS fiberscope_command fiberscope_libraries outside-prepared outside-churn
    outside-churn-stripped outside-churn-static outside-churn-bare outside-host outside-forbid)
target_include_directories(test-outside PRIVATE ${PROJECT_SOURCE_DIR})
