# How addresses get their names. The programs are built alike in every build type, since the tests
# strip, move and compare them.
function(names_subject target)
  target_compile_options(${target} PRIVATE -O1 -g -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all "LINKER:--build-id" ${ARGN})
endfunction()
function(names_program name source)
  add_executable(names-${name} ${source})
  names_subject(names-${name} ${ARGN})
endfunction()

add_library(names_subject OBJECT subject.c)
target_compile_options(names_subject PRIVATE -O1 -g -fno-sanitize=all -ffunction-sections -DWITH_MAIN)
set(subject $<TARGET_OBJECTS:names_subject>)
names_program(plain ${subject})
names_program(collected ${subject} "LINKER:--gc-sections")
names_program(unindexed ${subject} "LINKER:--no-eh-frame-hdr")
names_program(dwarf4 subject.c "LINKER:--gc-sections")
target_compile_options(names-dwarf4 PRIVATE -gdwarf-4 -ffunction-sections -DWITH_MAIN)

function(names_plugin name)
  add_library(names-${name} MODULE subject.c)
  names_subject(names-${name} ${ARGN})
endfunction()
names_plugin(plugin "LINKER:--hash-style=gnu")
names_plugin(old-plugin "LINKER:--hash-style=sysv,--build-id=none")
names_plugin(other-plugin "LINKER:--build-id=none")
target_compile_definitions(names-other-plugin PRIVATE crunch=impostor)

names_program(host host.c -pthread)
target_link_libraries(names-host PRIVATE ${CMAKE_DL_LIBS})
names_program(jit jit.c)
names_program(languages languages.cpp)
names_program(stubs stubs.c -fuse-ld=lld)
target_compile_options(names-stubs PRIVATE -fno-builtin -fno-omit-frame-pointer)
add_library(names-loopback MODULE loopback.c)
names_subject(names-loopback)

if(FIBERSCOPE_PROCESSOR STREQUAL x86_64)
  # lld writes stubs with landing pads if all its inputs have them, which start-up files may not.
  add_library(names-guarded-stubs MODULE stubs.c)
  names_subject(names-guarded-stubs -fuse-ld=lld -nostdlib)
  target_compile_options(names-guarded-stubs PRIVATE -fno-builtin -fcf-protection)
  add_dependencies(names-stubs names-guarded-stubs)
endif()

fiberscope_test(names
  SOURCES debug_files_test.cpp debuginfod_test.cpp generated_code_test.cpp languages_test.cpp
    lost_files_test.cpp stripped_test.cpp
  LIBRARIES fiberscope_elf fiberscope_stackwalk fiberscope::report
  PROGRAMS fiberscope_command names-plain names-collected names-unindexed names-dwarf4 names-plugin
    names-old-plugin names-other-plugin names-host names-jit names-languages names-stubs
    names-loopback)

# ctest reads this before it starts any test of any folder.
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/offline.cmake)
