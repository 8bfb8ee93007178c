# The client's side is in a folder, and so a batch, of its own. No host links what it needs.
fiberscope_module(control client.cpp doors.cpp outbox.cpp protocol.cpp server.cpp
  asking/ask.cpp asking/connection.cpp asking/stream.cpp)
fiberscope_batch(fiberscope_control)
target_link_libraries(fiberscope_control PUBLIC fiberscope_recording)
