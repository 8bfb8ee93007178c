# Unmodified programs that name nothing: their kinds of task, their waits, and the first screen.

# A sanitizer's shadow memory would fill their core files.
function(kinds_objects name source)
  add_library(${name} OBJECT ${source})
  fiberscope_workload(${name})
  target_compile_options(${name} PRIVATE -g -fno-sanitize=all ${ARGN})
endfunction()
function(kinds_program name objects)
  fiberscope_program(kinds-${name} $<TARGET_OBJECTS:${objects}> ${ARGN} -pthread -fno-sanitize=all)
endfunction()

foreach(subject requests locks)
  kinds_objects(kinds_${subject} ${subject}.cpp)
  kinds_program(${subject} kinds_${subject} Boost::fiber)
  kinds_program(${subject}-static kinds_${subject} ${BOOST_FIBER_ARCHIVE} ${BOOST_CONTEXT_ARCHIVE})
endforeach()
kinds_program(requests-no-lines kinds_requests Boost::fiber -Wl,--strip-debug)
kinds_objects(kinds_locks_debug locks.cpp -O0)
kinds_program(locks-debug kinds_locks_debug Boost::fiber)
kinds_objects(kinds_asio asio_server.cpp)
kinds_program(asio kinds_asio Boost::coroutine)

fiberscope_test(kinds
  SOURCES first_screen_test.cpp kinds_test.cpp lock_reader_test.cpp patterns_test.cpp
    waits_test.cpp
  LIBRARIES fiberscope_scheduler_hooks fiberscope_stackwalk
  PROGRAMS fiberscope_command fiberscope_libraries example-server outside-churn kinds-requests
    kinds-requests-static kinds-requests-no-lines kinds-locks kinds-locks-static kinds-locks-debug
    kinds-asio)
target_compile_definitions(test-kinds PRIVATE SOURCES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
