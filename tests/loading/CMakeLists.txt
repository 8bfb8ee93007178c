# How the preload library gets into programs and their plugins.
set(preload ${PROJECT_SOURCE_DIR}/profile_api/preload)

add_library(load-log MODULE load_log.cpp ${preload}/dynamic_section.cpp ${preload}/module_loads.cpp)
target_include_directories(load-log PRIVATE ${FIBERSCOPE_HEADERS})
target_link_options(load-log PRIVATE -fno-sanitize=all)

foreach(name linked needed top bare hook)
  add_library(loud-${name} SHARED loud.c)
  target_compile_definitions(loud-${name} PRIVATE NAME="${name}")
  target_link_options(loud-${name} PRIVATE -fno-sanitize=all "LINKER:--no-as-needed")
endforeach()
target_link_libraries(loud-top PRIVATE loud-needed)
target_link_options(loud-bare PRIVATE -nostartfiles)
target_compile_definitions(loud-hook PRIVATE WITH_HOOK)
target_link_options(loud-hook PRIVATE "LINKER:--hash-style=sysv")
fiberscope_program(opener opener.c -fno-sanitize=all -Wl,--no-as-needed loud-linked ${CMAKE_DL_LIBS})
fiberscope_program(opener-gprof opener.c -pg -Wl,--no-as-needed loud-linked ${CMAKE_DL_LIBS})

fiberscope_test(loading
  SOURCES module_loads_test.cpp
  PROGRAMS fiberscope_command fiberscope_libraries load-log loud-top loud-bare loud-hook opener
    opener-gprof)
