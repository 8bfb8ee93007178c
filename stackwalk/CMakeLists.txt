fiberscope_module(stackwalk
  added_tables.cpp
  cfi_expression.cpp
  cfi_row.cpp
  code_map.cpp
  eh_frame.cpp
  loaded_modules.cpp
  module.cpp
  program_headers.cpp
  rule.cpp
  safe_read.cpp
  stack_memory.cpp
  walk.cpp)
if(FIBERSCOPE_PROCESSOR STREQUAL aarch64)
  target_sources(fiberscope_stackwalk PRIVATE aarch64.cpp)
endif()
