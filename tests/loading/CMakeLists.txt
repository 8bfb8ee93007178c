# How the preload library gets into programs and their plugins.
set(preload ${PROJECT_SOURCE_DIR}/profile_api/preload)

add_library(load-log MODULE load_log.cpp ${preload}/dynamic_section.cpp ${preload}/module_loads.cpp)
target_include_directories(load-log PRIVATE ${FIBERSCOPE_HEADERS})
target_link_libraries(load-log PRIVATE fiberscope_base)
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

# As in Boost 1.87, the assembly is hidden in the library; or it is reached through the loader.
add_library(new-boost-hidden SHARED new_boost.cpp)
target_link_libraries(new-boost-hidden PRIVATE ${BOOST_CONTEXT_ARCHIVE} -Wl,--exclude-libs,ALL)
add_library(new-boost-layered SHARED new_boost.cpp)
target_link_libraries(new-boost-layered PRIVATE Boost::context)
add_library(new-boost-static STATIC new_boost.cpp)
add_library(two_spellings OBJECT two_spellings.cpp)
fiberscope_workload(two_spellings)
foreach(kind hidden layered static)
  fiberscope_workload(new-boost-${kind})
  fiberscope_program(two-spellings-${kind} $<TARGET_OBJECTS:two_spellings> test_work new-boost-${kind})
endforeach()
target_link_libraries(two-spellings-hidden PRIVATE Boost::context)
target_link_libraries(two-spellings-layered PRIVATE Boost::context)
target_link_libraries(two-spellings-static PRIVATE fiberscope::static_boost ${BOOST_CONTEXT_ARCHIVE})

fiberscope_program(plugin-host plugin_host.c ${CMAKE_DL_LIBS})

function(placed_library name address)
  add_library(placed-${name} MODULE placed.c)
  fiberscope_workload(placed-${name})
  target_compile_definitions(placed-${name} PRIVATE FUNCTION=spin_${name})
  target_link_options(placed-${name} PRIVATE "LINKER:-Ttext-segment=${address}" ${ARGN})
endfunction()
placed_library(plain 0)
placed_library(low 0x200000)
placed_library(middle 0x10000000 "LINKER:--build-id=none")
placed_library(beyond 0x800000000000)

add_library(deep-lazy MODULE deep_plugin.cpp)
add_library(deep-no-plt MODULE deep_plugin.cpp)
target_compile_options(deep-no-plt PRIVATE -fno-plt)
foreach(plugin deep-lazy deep-no-plt)
  fiberscope_workload(${plugin})
  target_link_libraries(${plugin} PRIVATE test_work Boost::context)
  target_link_options(${plugin} PRIVATE "LINKER:-z,lazy,-z,relro")
endforeach()
add_library(own-usleep SHARED own_usleep.c)
target_compile_definitions(own-usleep PRIVATE LIBRARY)
add_library(usleep-caller MODULE own_usleep.c)
target_link_libraries(usleep-caller PRIVATE own-usleep)

fiberscope_program(lingers lingers.c)
fiberscope_program(lingers-static lingers.c -static -fno-sanitize=all)

fiberscope_test(loading
  SOURCES base_address_test.cpp deep_binding_test.cpp missed_processes_test.cpp
    module_loads_test.cpp new_boost_test.cpp
  PROGRAMS fiberscope_command fiberscope_libraries load-log loud-top loud-bare loud-hook opener
    opener-gprof two-spellings-hidden two-spellings-layered two-spellings-static plugin-host
    placed-plain placed-low placed-middle placed-beyond deep-lazy deep-no-plt usleep-caller lingers
    lingers-static)
