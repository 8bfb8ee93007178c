add_test(NAME Releases.EachRecordingOpensWhole
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/open $<TARGET_FILE:fiberscope_command>)

if(NOT FIBERSCOPE_SANITIZE)
  add_test(NAME Releases.SymbolsOnlyGrow
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/symbols ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
