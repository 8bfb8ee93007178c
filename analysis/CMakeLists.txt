fiberscope_module(analysis
  blind_spots.cpp
  comparison.cpp
  deadlocks.cpp
  exports/chrome.cpp
  exports/collapsed.cpp
  exports/firefox.cpp
  exports/frame_tree.cpp
  exports/gzip.cpp
  exports/jsonl.cpp
  exports/pprof.cpp
  exports/round_grid.cpp
  exports/speedscope.cpp
  exports/tracks.cpp
  json.cpp
  labels.cpp
  loop_frames.cpp
  markers.cpp
  merge.cpp
  reports/call_tree.cpp
  reports/diff.cpp
  reports/info.cpp
  reports/lists.cpp
  reports/markers.cpp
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
  symbols/function_table.cpp
  symbols/names.cpp
  symbols/plumbing.cpp
  symbols/symbolize.cpp
  task_snapshot.cpp
  text.cpp
  trace.cpp
  trace_summary.cpp
  weigher.cpp)
fiberscope_batch(fiberscope_analysis)
target_include_directories(fiberscope_analysis
  SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR} PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(fiberscope_analysis
  PUBLIC fiberscope_recording fmt::fmt PRIVATE fiberscope_elf ZLIB::ZLIB)

fiberscope_shared_library(fiberscope_report fiberscope-report ${PROJECT_SOURCE_DIR}/cmake/api.map
  report_api.cpp)
target_link_libraries(fiberscope_report
  PRIVATE $<BUILD_INTERFACE:fiberscope_analysis> $<BUILD_INTERFACE:fiberscope_inspect>)
target_include_directories(fiberscope_report INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
