# Apart, so that a build with sanitizers need not compile CLI11 again.
add_library(fiberscope_command_line OBJECT command_line.cpp)
target_link_libraries(fiberscope_command_line PRIVATE fiberscope_viewer CLI11::CLI11)
target_compile_definitions(fiberscope_command_line PRIVATE FIBERSCOPE_VERSION="${PROJECT_VERSION}")
target_compile_options(fiberscope_command_line PRIVATE -O1 -g1)

add_executable(fiberscope_command
  check.cpp
  debuginfod.cpp
  describe.cpp
  live/commands.cpp
  live/moment.cpp
  live/target.cpp
  live/top.cpp
  main.cpp
  output_file.cpp
  progress.cpp
  reading.cpp
  record/cache_filler.cpp
  record/child.cpp
  record/finder.cpp
  record/kept_files.cpp
  record/missed_processes.cpp
  record/output_claim.cpp
  record/process_entry.cpp
  record/program.cpp
  record/record.cpp
  record/run_files.cpp
  serve/endpoints.cpp
  serve/family.cpp
  serve/feed.cpp
  serve/http_server.cpp
  serve/listen_address.cpp
  serve/metrics.cpp
  serve/profiles.cpp
  serve/serve.cpp
  serve/watch.cpp
  symbolize.cpp
  values.cpp
  view.cpp)
target_link_libraries(fiberscope_command PRIVATE
  fiberscope_command_line fiberscope_analysis fiberscope_control fiberscope_inspector
  fiberscope_viewer PkgConfig::MICROHTTPD Threads::Threads)
target_include_directories(fiberscope_command SYSTEM PRIVATE ${DEBUGINFOD_INCLUDE_DIR})
target_link_libraries(fiberscope_command PRIVATE ${CMAKE_DL_LIBS})
fiberscope_batch(fiberscope_command)
fiberscope_sanitize(fiberscope_command)
add_dependencies(fiberscope_command fiberscope_preload)
if(NOT FIBERSCOPE_DEMO)
  add_dependencies(fiberscope_command fiberscope_alloc fiberscope_check fiberscope_report)
endif()
set_target_properties(fiberscope_command PROPERTIES OUTPUT_NAME fiberscope)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(fiberscope_command PRIVATE
  FIBERSCOPE_ALLOC="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_alloc>"
  FIBERSCOPE_CHECK="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_check>"
  FIBERSCOPE_REPORT="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_report>"
  FIBERSCOPE_PRELOAD="${bin_to_lib}/$<TARGET_SONAME_FILE_NAME:fiberscope_preload>")
install(TARGETS fiberscope_command)

# Has the command write one of its descriptions, and installs that as PATH.
function(fiberscope_describe format path)
  add_custom_command(TARGET fiberscope_command POST_BUILD
    COMMAND fiberscope_command describe ${format} > ${format}.txt BYPRODUCTS ${format}.txt)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${format}.txt DESTINATION ${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  fiberscope_describe(man ${CMAKE_INSTALL_MANDIR}/man1/fiberscope.1)
  fiberscope_describe(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/fiberscope)
  fiberscope_describe(zsh ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions/_fiberscope)
  fiberscope_describe(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/fiberscope.fish)
endif()
