fiberscope_module(scheduler_hooks
  adapters/fcontext.cpp
  adapters/found_stacks.cpp
  adapters/ucontext.cpp
  alternate_stack.cpp
  event_log.cpp
  hooks.cpp
  markers.cpp
  runtime.cpp
  stack_lease.cpp
  task_notes.cpp
  task_table.cpp
  trace.cpp
  wait_gate.cpp
  worker.cpp)
fiberscope_runs_on_fibers(fiberscope_scheduler_hooks)

# For programs whose Boost.Context is linked statically, which nothing can interpose.
add_library(fiberscope_static_boost STATIC adapters/static_boost.cpp)
add_library(fiberscope::static_boost ALIAS fiberscope_static_boost)
target_include_directories(fiberscope_static_boost PRIVATE include)
target_link_libraries(fiberscope_static_boost PUBLIC fiberscope)
set_target_properties(fiberscope_static_boost PROPERTIES
  EXPORT_NAME static_boost OUTPUT_NAME fiberscope-static-boost)
# Asking for the wrappers up front makes their place on the command line irrelevant.
target_link_options(fiberscope_static_boost INTERFACE
  "LINKER:--wrap=make_fcontext,--wrap=jump_fcontext,--wrap=ontop_fcontext"
  "LINKER:--undefined=__wrap_make_fcontext,--undefined=make_fcontext"
  "LINKER:--undefined=jump_fcontext,--undefined=ontop_fcontext")
