fiberscope_module(analysis
  blind_spots.cpp
  comparison.cpp
  deadlocks.cpp
  entry_paths.cpp
  exports/chrome.cpp
  exports/collapsed.cpp
  exports/firefox.cpp
  exports/frame_tree.cpp
  exports/gzip.cpp
  exports/jsonl.cpp
  exports/pprof.cpp
  exports/pprof_profile.cpp
  exports/round_grid.cpp
  exports/speedscope.cpp
  exports/tracks.cpp
  json.cpp
  kinds.cpp
  labels.cpp
  loop_frames.cpp
  markers.cpp
  merge.cpp
  outside_blind_spots.cpp
  overview/findings.cpp
  overview/tally.cpp
  reports/call_tree.cpp
  reports/diff.cpp
  reports/info.cpp
  reports/lists.cpp
  reports/markers.cpp
  reports/overview.cpp
  reports/phases.cpp
  reports/report.cpp
  reports/routines.cpp
  reports/rows.cpp
  reports/sections.cpp
  reports/source.cpp
  reports/source_files.cpp
  reports/stalls.cpp
  reports/summary.cpp
  reports/tasks.cpp
  reports/timeline.cpp
  reports/trace.cpp
  reports/trees.cpp
  routine_names.cpp
  selection.cpp
  stacks.cpp
  stalls.cpp
  symbols/debug_info.cpp
  symbols/demangle.cpp
  symbols/function_table.cpp
  symbols/line_table.cpp
  symbols/module_files.cpp
  symbols/names.cpp
  symbols/patterns.cpp
  symbols/open_modules.cpp
  symbols/perf_map.cpp
  symbols/symbolize.cpp
  symbols/unwind_entries.cpp
  task_snapshot.cpp
  text.cpp
  trace.cpp
  trace_summary.cpp
  waits.cpp
  weigher.cpp)
file(READ symbols/patterns.txt patterns)
file(CONFIGURE OUTPUT generated/built_in_patterns.inc CONTENT "R\"(@patterns@)\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS symbols/patterns.txt)
target_include_directories(fiberscope_analysis PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
fiberscope_batch(fiberscope_analysis)
target_include_directories(fiberscope_analysis
  SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR} PRIVATE ${PROTOZERO_INCLUDE_DIR} ${LIBIBERTY_INCLUDE_DIR})
target_link_libraries(fiberscope_analysis
  PUBLIC fiberscope_recording fmt::fmt
  PRIVATE fiberscope_elf fiberscope_stackwalk ${LIBIBERTY_LIBRARY} Threads::Threads ZLIB::ZLIB)

fiberscope_shared_library(fiberscope_report fiberscope-report ${PROJECT_SOURCE_DIR}/cmake/api.map
  report_api.cpp)
target_link_libraries(fiberscope_report
  PRIVATE $<BUILD_INTERFACE:fiberscope_analysis> $<BUILD_INTERFACE:fiberscope_inspect>)
target_include_directories(fiberscope_report INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
