add_test(NAME Releases.EachRecordingOpensWhole
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/open $<TARGET_FILE:fiberscope_command>)

# The rest needs the libraries as they are released. A sanitizer adds symbols, and its own allocator.
if(FIBERSCOPE_SANITIZE)
  return()
endif()

add_test(NAME Releases.SymbolsOnlyGrow
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/symbols ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# The same source twice: as it is compiled today, and as a binary that was built back then.
foreach(program old-program old-program-old-headers)
  fiberscope_program(${program} old_program.c
    fiberscope::alloc fiberscope::fiberscope fiberscope::report)
endforeach()
target_include_directories(old-program-old-headers BEFORE PRIVATE old_headers)

fiberscope_test(releases SOURCES promises_test.cpp schema_test.cpp
  PROGRAMS fiberscope_command fiberscope_libraries old-program old-program-old-headers
    launchers-stripped)
target_compile_definitions(test-releases PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
