fiberscope_module(inspect
  code/arm_decoder.cpp
  code/evaluator.cpp
  code/extra_tables.cpp
  code/module_code.cpp
  code/segments.cpp
  code/x86_decoder.cpp
  exits/call_site.cpp
  exits/exit_judge.cpp
  exits/program_code.cpp
  switches/patch_site.cpp
  switches/straight_run.cpp
  switches/switch_cache.cpp
  switches/switch_finder.cpp
  switches/switch_shapes.cpp)
fiberscope_batch(fiberscope_inspect)
target_link_libraries(fiberscope_inspect
  PUBLIC fiberscope_elf fiberscope_recording PRIVATE fiberscope_stackwalk PkgConfig::CAPSTONE)
