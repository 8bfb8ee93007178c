fiberscope_module(control ask.cpp client.cpp outbox.cpp protocol.cpp server.cpp)
fiberscope_batch(fiberscope_control)
target_link_libraries(fiberscope_control PUBLIC fiberscope_recording)
