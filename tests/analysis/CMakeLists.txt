add_library(test_made_up STATIC made_up.cpp)
target_link_libraries(test_made_up PUBLIC fiberscope_recording)
target_compile_options(test_made_up PRIVATE -O0)

add_executable(write-fixtures write_fixtures.cpp)
target_link_libraries(write-fixtures PRIVATE test_made_up)

# A program whose symbols the tests strip, move and replace. It is built alike in every build type.
function(symbols_program name source build_id)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -O1 -g -fno-sanitize=all ${ARGN})
  target_link_options(${name} PRIVATE -fno-sanitize=all "LINKER:--build-id=${build_id}")
endfunction()
symbols_program(spinner spinner.c sha1 -DSPIN=spin_as_recorded)
symbols_program(spinner-rebuilt spinner.c sha1 -DSPIN=spin_as_rebuilt)
symbols_program(spinner-no-id spinner.c none -DSPIN=spin_as_recorded)
symbols_program(spinner-split spinner.c sha1 -DSPIN=spin_as_recorded -gsplit-dwarf)
symbols_program(two-lambdas lambdas.cpp sha1)

fiberscope_test(analysis
  SOURCES annotations_test.cpp blind_spots_test.cpp combine_test.cpp finished_tasks_test.cpp
    reports_test.cpp routines_test.cpp scheduling_test.cpp symbols_test.cpp
  LIBRARIES test_made_up
  PROGRAMS fiberscope_command spinner spinner-rebuilt spinner-no-id spinner-split two-lambdas)
target_compile_definitions(test-analysis PRIVATE OBJCOPY="${CMAKE_OBJCOPY}")
