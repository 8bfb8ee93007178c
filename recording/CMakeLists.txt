fiberscope_module(recording
  chunk.cpp
  control.cpp
  control_client.cpp
  events.cpp
  profile.cpp
  read_records.cpp
  reader.cpp
  settings.cpp
  sink.cpp
  symbol_records.cpp
  thread_mask.cpp
  writer.cpp)
target_include_directories(fiberscope_recording SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
