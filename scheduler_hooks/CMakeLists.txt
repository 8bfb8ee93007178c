fiberscope_module(scheduler_hooks
  adapters/copying_switches.cpp
  adapters/fcontext.cpp
  adapters/followed_switches.cpp
  adapters/found_stacks.cpp
  adapters/stack_index.cpp
  adapters/switch_code.cpp
  adapters/ucontext.cpp
  events/event_log.cpp
  events/trace.cpp
  hooks.cpp
  markers.cpp
  registry/alternate_stack.cpp
  registry/registry_export.cpp
  registry/shared_stacks.cpp
  registry/task_notes.cpp
  registry/task_table.cpp
  registry/unknown_stacks.cpp
  registry/wait_gate.cpp
  registry/worker.cpp
  runtime.cpp
  ${FIBERSCOPE_PROCESSOR}.cpp)
fiberscope_runs_on_fibers(fiberscope_scheduler_hooks)

# For programs whose Boost.Context is linked statically, which nothing can interpose.
add_library(fiberscope_static_boost STATIC adapters/static_boost.cpp)
fiberscope_publish(fiberscope_static_boost fiberscope-static-boost)
target_include_directories(fiberscope_static_boost PRIVATE include ../base/include)
target_link_libraries(fiberscope_static_boost PUBLIC fiberscope)
# Asking for the wrappers up front makes their place on the command line irrelevant.
target_link_options(fiberscope_static_boost INTERFACE
  "LINKER:--wrap=make_fcontext,--wrap=jump_fcontext,--wrap=ontop_fcontext"
  "LINKER:--undefined=__wrap_make_fcontext,--undefined=make_fcontext"
  "LINKER:--undefined=jump_fcontext,--undefined=ontop_fcontext")

# The checking mode. It shares no state with the registry, and passes each call on to it.
fiberscope_shared_library(fiberscope_check fiberscope-check ${PROJECT_SOURCE_DIR}/cmake/api.map
  check/hooks.cpp check/rules.cpp)
target_link_libraries(fiberscope_check PUBLIC fiberscope PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(fiberscope_check PRIVATE ../base/include)
# Nothing but dlsym refers to the real hooks.
target_link_options(fiberscope_check PRIVATE "LINKER:--no-as-needed")
# The halves of a switch are passed on by tail calls, whatever the build type.
set_source_files_properties(check/hooks.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
fiberscope_runs_on_fibers(fiberscope_check)
fiberscope_hide_cxx_library(fiberscope_check)
fiberscope_link_first(check)
