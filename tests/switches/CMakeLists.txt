# Finding switch routines, and following programs that switch by routines of their own.

# The finder reads either processor's code on any machine, so these are built with any compiler for
# that processor that is there. They are never run.
set(modules)
function(module_to_search name processor)
  set(file ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/search-${name}-${processor}.so)
  add_custom_command(OUTPUT ${file}
    COMMAND ${${processor}_compiler} -shared -nostdlib -fPIC -Wl,--build-id ${ARGN} -o ${file}
    DEPENDS routines_${processor}.S ordinary.c WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(modules ${modules} ${file} PARENT_SCOPE)
endfunction()
foreach(processor x86_64 aarch64)
  find_program(${processor}_compiler ${processor}-linux-gnu-gcc)
  if(${processor}_compiler)
    module_to_search(routines ${processor} routines_${processor}.S)
    module_to_search(stripped ${processor} routines_${processor}.S -s)
    module_to_search(unoptimised ${processor} ordinary.c -O0)
    module_to_search(optimised ${processor} ordinary.c -O2 -fstack-clash-protection)
    module_to_search(bare ${processor} ordinary.c -O2 -s -fno-asynchronous-unwind-tables
      -fno-unwind-tables)
  endif()
endforeach()
add_custom_target(modules-to-search DEPENDS ${modules})

enable_language(ASM)
add_library(own_routines STATIC routines_${FIBERSCOPE_PROCESSOR}.S)
fiberscope_program(own-scheduler scheduler.c own_routines)
fiberscope_program(own-scheduler-stripped scheduler.c own_routines -s)
add_library(own-scheduler-plugin MODULE scheduler.c)
fiberscope_workload(own-scheduler-plugin)
target_compile_definitions(own-scheduler-plugin PRIVATE PLUGIN)
target_link_libraries(own-scheduler-plugin PRIVATE own_routines)
fiberscope_program(shared-stack shared_stack.c own_routines fiberscope::fiberscope)
fiberscope_program(copied-frames copied_frames.c own_routines)
fiberscope_program(switch-oddities oddities.c own_routines)
# AddressSanitizer would unmap the alternate stack that it gives its thread.
fiberscope_program(longjmp-errors errors.c -fno-sanitize=all)
fiberscope_program(strict-system strict_system.c)

# Its unwind entries are not loaded: they are in .debug_frame, which can be moved to another file.
fiberscope_program(own-scheduler-debug-frame scheduler.c own_routines)
target_compile_options(own-scheduler-debug-frame PRIVATE
  -g -fno-asynchronous-unwind-tables -fno-unwind-tables)
fiberscope_program(own-scheduler-no-index scheduler.c own_routines -Wl,--no-eh-frame-hdr)

fiberscope_test(switches
  SOURCES finder_test.cpp following_test.cpp shared_stack_test.cpp
  LIBRARIES fiberscope_inspect
  PROGRAMS fiberscope_command fiberscope_libraries modules-to-search own-scheduler
    own-scheduler-stripped own-scheduler-plugin own-scheduler-debug-frame own-scheduler-no-index
    plugin-host shared-stack copied-frames switch-oddities longjmp-errors strict-system)
target_compile_definitions(test-switches PRIVATE OBJCOPY="${CMAKE_OBJCOPY}")
