# The libraries that a profiled program loads.

# Nothing inside refers to the API's functions, so an archive would leave them out.
set(api_objects
  $<TARGET_OBJECTS:fiberscope_scheduler_hooks> $<TARGET_OBJECTS:fiberscope_profile_api>)

fiberscope_shared_library(fiberscope fiberscope ${PROJECT_SOURCE_DIR}/cmake/api.map ${api_objects})

# All of the above and the interposers. Where both are loaded this one comes first, and takes
# every call.
fiberscope_shared_library(fiberscope_preload fiberscope-preload
  ${PROJECT_SOURCE_DIR}/cmake/preload.map
  ${api_objects}
  preload/call_scope.cpp
  preload/contexts.cpp
  preload/credentials.cpp
  preload/deep_binding.cpp
  preload/dynamic_section.cpp
  preload/fcontexts.cpp
  preload/interposed_switch.cpp
  preload/masks.cpp
  preload/module_loads.cpp
  preload/new_programs.cpp
  preload/next_function.cpp
  preload/on_module_loaded.cpp
  preload/process.cpp
  preload/program_handler.cpp
  preload/recorded_process.cpp
  preload/search_order.cpp
  preload/signal_calls.cpp
  preload/switches/finder_client.cpp
  preload/switches/hook.cpp
  preload/switches/longjmps.cpp
  preload/switches/module_switches.cpp
  preload/switches/redirect.cpp
  preload/switches/${FIBERSCOPE_PROCESSOR}.cpp
  preload/waits.cpp
  preload/${FIBERSCOPE_PROCESSOR}.cpp)
fiberscope_runs_on_fibers(fiberscope_preload)
# Its header says why. On x86-64, Clang needs the x87 to read the C++ library's headers.
set_source_files_properties(preload/switches/hook.cpp PROPERTIES COMPILE_OPTIONS
  $<IF:$<STREQUAL:${FIBERSCOPE_PROCESSOR},x86_64>,-mno-sse,-mgeneral-regs-only>)
# Fortified headers define some of the functions that are wrapped.
target_compile_options(fiberscope_preload PRIVATE -U_FORTIFY_SOURCE)
target_link_libraries(fiberscope_preload PRIVATE ${CMAKE_DL_LIBS})
fiberscope_link_first(preload)

foreach(library fiberscope fiberscope_preload)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:fiberscope_profile_api>)
  fiberscope_hide_cxx_library(${library})
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${FIBERSCOPE_HEADERS}>")
endforeach()

# What the libraries call in place of the C library; see bare/system_calls.cpp.
set(bare_sources bare/system_calls.cpp bare/strings.cpp)
set(bare_names)
foreach(source IN LISTS bare_sources)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "(\nBARE[A-Z_]*\\(| __wrap_)[a-z0-9_]+" found "${text}")
  list(APPEND bare_names ${found})
endforeach()
list(TRANSFORM bare_names REPLACE "^(\nBARE[A-Z_]*\\(| __wrap_)" "")
if(FIBERSCOPE_SANITIZE)
  # A sanitizer of fiberscope's own has to see the rest. The interposers must not see this one.
  set(bare_names pthread_sigmask)
endif()
list(REMOVE_DUPLICATES bare_names)
list(TRANSFORM bare_names PREPEND --wrap=)
list(JOIN bare_names , wraps)
add_library(fiberscope_bare OBJECT ${bare_sources} bare/vdso.cpp bare/${FIBERSCOPE_PROCESSOR}.cpp)
target_link_libraries(fiberscope_bare PRIVATE fiberscope_base)
set_target_properties(fiberscope_bare PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(fiberscope_bare PRIVATE -O2 -fno-builtin)
foreach(library fiberscope fiberscope_preload)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:fiberscope_bare>)
  target_link_options(${library} PRIVATE "LINKER:${wraps},--gc-sections")
endforeach()

# The sanitizers need to see the allocations.
if(NOT FIBERSCOPE_SANITIZE)
  # With a C++ library of its own, all that a library allocates goes through this.
  add_library(fiberscope_heap OBJECT heap.cpp)
  target_link_libraries(fiberscope_heap PRIVATE fiberscope_signals)
  set_target_properties(fiberscope_heap PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_sources(fiberscope PRIVATE $<TARGET_OBJECTS:fiberscope_heap>)
  target_sources(fiberscope_preload PRIVATE $<TARGET_OBJECTS:fiberscope_heap>)

  set(objects ${api_objects} $<TARGET_OBJECTS:fiberscope_heap> $<TARGET_OBJECTS:fiberscope_bare>)
  set(modules fiberscope_control fiberscope_signals fiberscope_collector
    fiberscope_stackwalk fiberscope_recording)
  list(TRANSFORM modules REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  set(seal ${PROJECT_SOURCE_DIR}/cmake/seal.cmake)
  add_custom_command(OUTPUT fiberscope.o
    COMMAND ${CMAKE_COMMAND} -D CXX=${CMAKE_CXX_COMPILER} -D NM=${CMAKE_NM}
      -D OBJCOPY=${CMAKE_OBJCOPY} -D "INPUTS=${objects};${archives}" -D OUTPUT=fiberscope.o
      -D WRAPS=${wraps} -P ${seal}
    DEPENDS ${seal} ${objects} ${modules} fiberscope_heap fiberscope_bare fiberscope_profile_api
    VERBATIM)
  add_library(fiberscope_static STATIC fiberscope.o)
  fiberscope_publish(fiberscope_static fiberscope)
  set_target_properties(fiberscope_static PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(fiberscope_static INTERFACE m pthread)
  # The unwinder needs this index, which GCC leaves out under -static.
  target_link_options(fiberscope_static INTERFACE "LINKER:--eh-frame-hdr")
  target_include_directories(fiberscope_static INTERFACE "$<BUILD_INTERFACE:${FIBERSCOPE_HEADERS}>")
endif()
