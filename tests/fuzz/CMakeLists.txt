# Only Clang can link them. With the tests they are still compiled, and so linted.
function(fiberscope_fuzzer name module)
  if(FIBERSCOPE_FUZZ)
    add_executable(fuzz-${name} ${name}.cpp)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    fiberscope_sanitize(fuzz-${name})
  else()
    add_library(fuzz-${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${module})
endfunction()

fiberscope_fuzzer(unwind_tables fiberscope_stackwalk)
fiberscope_fuzzer(recording fiberscope_recording)
