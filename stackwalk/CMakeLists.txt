fiberscope_module(stackwalk
  added_tables.cpp
  cfi_expression.cpp
  cfi_row.cpp
  code_map.cpp
  eh_frame.cpp
  memory_reader.cpp
  lost_frame_pointer.cpp
  module.cpp
  rule.cpp
  self/added_tables.cpp
  self/loaded_modules.cpp
  self/program_headers.cpp
  self/safe_read.cpp
  self/shared_code_map.cpp
  stack_memory.cpp
  walk.cpp)
if(FIBERSCOPE_PROCESSOR STREQUAL aarch64)
  target_sources(fiberscope_stackwalk PRIVATE aarch64.cpp)
endif()
