fiberscope_module(recording
  events.cpp
  finished_tasks.cpp
  format/chunk.cpp
  format/plain.cpp
  format/read_annotations.cpp
  format/read_file.cpp
  format/read_records.cpp
  format/reader.cpp
  format/switch_records.cpp
  format/symbol_records.cpp
  format/write_annotations.cpp
  format/writer.cpp
  profile.cpp
  settings.cpp
  sinks/carry_over.cpp
  sinks/retention.cpp
  sinks/ring_sink.cpp
  sinks/rolling_sink.cpp
  sinks/sink.cpp
  sinks/window.cpp
  switch_plan.cpp
  thread_mask.cpp)
fiberscope_batch(fiberscope_recording)
target_include_directories(fiberscope_recording SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
# The reader's switch over RecordKind must not compile with a kind left out.
target_compile_options(fiberscope_recording PRIVATE -Werror=switch)

include(format/generate.cmake)
fiberscope_generate_schema(${CMAKE_CURRENT_SOURCE_DIR}/format/recording.proto
  ${CMAKE_CURRENT_BINARY_DIR}/include/recording/format/schema.hpp)
target_include_directories(fiberscope_recording PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)
