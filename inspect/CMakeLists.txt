fiberscope_module(inspect
  code/arm_decoder.cpp
  code/evaluator.cpp
  code/extra_tables.cpp
  code/module_code.cpp
  code/segments.cpp
  code/x86_decoder.cpp
  exits/call_site.cpp
  exits/exit_judge.cpp
  exits/held_mutexes.cpp
  exits/program_code.cpp
  switches/context_layout.cpp
  switches/patch_site.cpp
  switches/straight_run.cpp
  switches/switch_cache.cpp
  switches/switch_finder.cpp
  switches/switch_shapes.cpp)
fiberscope_batch(fiberscope_inspect)
target_link_libraries(fiberscope_inspect
  PUBLIC fiberscope_elf fiberscope_recording PRIVATE fiberscope_stackwalk PkgConfig::CAPSTONE)

# A live process or a core file: its memory, its threads' registers and its list of files.
fiberscope_module(target
  target/arm_abi.cpp
  target/core_file.cpp
  target/core_notes.cpp
  target/image.cpp
  target/process.cpp
  target/touched_pages.cpp
  target/x86_abi.cpp)
fiberscope_batch(fiberscope_target)
target_link_libraries(fiberscope_target PUBLIC fiberscope_elf fiberscope_recording fiberscope_stackwalk)

# The unwinder again, for core files of the processor that this is not built for.
get_target_property(sources fiberscope_stackwalk SOURCES)
list(FILTER sources EXCLUDE REGEX "^self/|export_table|locks")
list(APPEND sources aarch64.cpp x86_64.cpp)
list(REMOVE_ITEM sources ${FIBERSCOPE_PROCESSOR}.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/stackwalk/)
fiberscope_module(other_unwinder ${sources} unwind/unwinder.cpp)
target_include_directories(fiberscope_other_unwinder PRIVATE ../stackwalk/include)
target_compile_definitions(fiberscope_other_unwinder PRIVATE
  FIBERSCOPE_OTHER_PROCESSOR fiberscope=fiberscope_other_processor)
set_target_properties(fiberscope_other_unwinder PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Recordings of a program that has no fiberscope in it.
fiberscope_module(inspector
  parked/context_reader.cpp
  parked/context_scan.cpp
  parked/lock_waits.cpp
  parked/parked_tasks.cpp
  parked/registry.cpp
  parked/roots.cpp
  parked/routines.cpp
  parked/support.cpp
  parked/verdicts.cpp
  program/calls.cpp
  program/modules.cpp
  program/stack_walker.cpp
  sampler/moment.cpp
  sampler/outside_recording.cpp
  sampler/process_sampler.cpp
  sampler/round_ledger.cpp
  sampler/task_searches.cpp
  threads/perf_stacks.cpp
  threads/ptrace_stop.cpp
  threads/thread_files.cpp
  threads/thread_walker.cpp
  unwind/unwinder.cpp)
fiberscope_batch(fiberscope_inspector)
target_link_libraries(fiberscope_inspector
  PUBLIC fiberscope_inspect fiberscope_target PRIVATE fiberscope_other_unwinder Threads::Threads)
