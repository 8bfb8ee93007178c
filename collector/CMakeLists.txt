fiberscope_module(collector
  allocation_ledger.cpp
  allocation_sampler.cpp
  capture.cpp
  cycle_clock.cpp
  event_drain.cpp
  function_log.cpp
  logged_stack.cpp
  recorder.cpp
  routine_list.cpp
  stack_table.cpp)
fiberscope_batch(fiberscope_collector)
target_link_libraries(fiberscope_collector
  PUBLIC fiberscope_scheduler_hooks fiberscope_stackwalk fiberscope_recording)
