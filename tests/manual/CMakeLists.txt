function(manual_test name)
  add_test(NAME Manual.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Manual.${name} PROPERTIES LABELS manual TIMEOUT 180)
endfunction()

set(folders ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  manual_test(${name} ./check ${page} ${folders})
endforeach()

manual_test(EachKindOfMistakeIsFound ./mistakes ${folders})
manual_test(CommandsAreAsDefined
  sh -c [["$0" describe markdown | diff "$1" - || ! echo "Run: $0 describe markdown >$1"]]
  $<TARGET_FILE:fiberscope_command> ${PROJECT_SOURCE_DIR}/docs/commands.md)
