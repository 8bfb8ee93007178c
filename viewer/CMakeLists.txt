file(GLOB_RECURSE page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -D ROOT=${CMAKE_CURRENT_SOURCE_DIR}/page -D "FILES=${page_files}"
    -D OUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files}
  COMMENT "Embedding the viewer's page"
  VERBATIM)

fiberscope_module(viewer
  annotations.cpp
  call_trees.cpp
  findings.cpp
  losses.cpp
  moment.cpp
  page.cpp
  page_data.cpp
  slices.cpp
  source_lines.cpp
  spans.cpp
  table.cpp
  ${embedded})
fiberscope_batch(fiberscope_viewer)
target_include_directories(fiberscope_viewer PRIVATE .)
target_link_libraries(fiberscope_viewer PUBLIC fiberscope_analysis)

add_executable(viewer_fixture EXCLUDE_FROM_ALL tests/fixture.cpp)
target_link_libraries(viewer_fixture PRIVATE fiberscope_recording)
