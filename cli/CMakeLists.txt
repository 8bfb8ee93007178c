add_executable(fiberscope_command
  command_line.cpp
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
target_link_libraries(fiberscope_command PRIVATE fiberscope_analysis fiberscope_viewer CLI11::CLI11
  Threads::Threads)
add_dependencies(fiberscope_command fiberscope_preload)
set_target_properties(fiberscope_command PROPERTIES OUTPUT_NAME fiberscope)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(fiberscope_command PRIVATE
  FIBERSCOPE_VERSION="${PROJECT_VERSION}"
  FIBERSCOPE_PRELOAD="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_preload>")
