# Apart, so that a build with sanitizers need not compile CLI11 again.
add_library(fiberscope_command_line OBJECT command_line.cpp)
target_link_libraries(fiberscope_command_line PRIVATE fiberscope_analysis CLI11::CLI11)
target_compile_definitions(fiberscope_command_line PRIVATE FIBERSCOPE_VERSION="${PROJECT_VERSION}")
target_compile_options(fiberscope_command_line PRIVATE -O1 -g1)

add_executable(fiberscope_command
  live/commands.cpp
  live/target.cpp
  live/top.cpp
  main.cpp
  output_file.cpp
  progress.cpp
  reading.cpp
  record/child.cpp
  record/output_claim.cpp
  record/program.cpp
  record/record.cpp
  record/run_files.cpp
  values.cpp
  view.cpp)
target_link_libraries(fiberscope_command PRIVATE
  fiberscope_command_line fiberscope_analysis fiberscope_viewer Threads::Threads)
fiberscope_sanitize(fiberscope_command)
add_dependencies(fiberscope_command fiberscope_alloc fiberscope_preload fiberscope_report)
set_target_properties(fiberscope_command PROPERTIES OUTPUT_NAME fiberscope)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(fiberscope_command PRIVATE
  FIBERSCOPE_ALLOC="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_alloc>"
  FIBERSCOPE_REPORT="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_report>"
  FIBERSCOPE_PRELOAD="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_preload>")
