foreach(program launchers launchers-debug launchers-stripped)
  fiberscope_program(${program} launchers.c ${BOOST_CONTEXT_ARCHIVE})
endforeach()
target_compile_options(launchers-debug PRIVATE -O0 -fstack-protector-all)
target_link_options(launchers-stripped PRIVATE -s)

fiberscope_test(exits SOURCES exits_test.cpp
  PROGRAMS fiberscope_command fiberscope_libraries launchers launchers-debug launchers-stripped)
