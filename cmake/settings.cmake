# How every target is compiled, and the two kinds of library that the folders define. Nothing
# here reaches a parent project.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
else()
  # What a parent chooses for its own code must not break the libraries, or leave the hooks slow.
  add_compile_options(-w -fexceptions -fasynchronous-unwind-tables $<$<CONFIG:>:-O2>)
endif()
# Link-time optimisation can neither see into the assembly nor make the static library's one object.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if(NOT PROJECT_IS_TOP_LEVEL OR CMAKE_CXX_FLAGS MATCHES -flto)
  add_compile_options(-fno-lto)
endif()

# The build tree is laid out like an installed one, so the command finds its library in both.
if(FIBERSCOPE_COMMAND OR NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
endif()

if(FIBERSCOPE_WERROR)
  add_compile_options(-Werror)
endif()
if(FIBERSCOPE_SANITIZE)
  add_link_options(-fsanitize=${FIBERSCOPE_SANITIZE})
endif()

# Compiles a target's files together, a folder at a time, so that the headers and templates that they
# share are compiled once. While editing, -DCMAKE_UNITY_BUILD=OFF rebuilds faster.
set(FIBERSCOPE_BATCHES ON)
if(DEFINED CMAKE_UNITY_BUILD)
  set(FIBERSCOPE_BATCHES ${CMAKE_UNITY_BUILD})
endif()
set(CMAKE_UNITY_BUILD OFF)
function(fiberscope_batch target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FIBERSCOPE_BATCHES} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    # A processor's file is linted by itself, as that processor's.
    if(NOT IS_ABSOLUTE ${source} AND NOT source MATCHES ${FIBERSCOPE_PROCESSOR})
      string(MAKE_C_IDENTIFIER "all_${folder}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Only the product is instrumented, and has its assertions on. Tests compile as in a plain build, so
# a cache has them.
function(fiberscope_sanitize target)
  if(FIBERSCOPE_SANITIZE)
    # What reads recordings has no deadlines, and compiles twice as fast unoptimised.
    set(level 1)
    if(target MATCHES "analysis|viewer|command")
      set(level 0)
    endif()
    target_compile_options(${target} PRIVATE
      -fsanitize=${FIBERSCOPE_SANITIZE} -fno-sanitize-recover=all -UNDEBUG -O${level} -g1)
  elseif(FIBERSCOPE_LINES_ONLY)
    target_compile_options(${target} PRIVATE -g1)
  endif()
endfunction()

# A fiber that is abandoned leaves its frames' poison behind, for the next user of that memory.
function(fiberscope_runs_on_fibers target)
  if(FIBERSCOPE_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE --param=asan-stack=0)
  endif()
endfunction()

# One folder of the layout. Only what links it can include its headers.
function(fiberscope_module name)
  add_library(fiberscope_${name} STATIC ${ARGN})
  target_include_directories(fiberscope_${name} PUBLIC include)
  target_link_libraries(fiberscope_${name} PUBLIC fiberscope_base)
  set_target_properties(fiberscope_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  fiberscope_sanitize(fiberscope_${name})
endfunction()

# Makes fiberscope_NAME known to users as fiberscope::NAME, here and once it is installed.
function(fiberscope_publish target output)
  string(REGEX REPLACE "^fiberscope_" "" short ${target})
  add_library(fiberscope::${short} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${output} EXPORT_NAME ${short})
  install(TARGETS ${target} EXPORT fiberscope INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  add_dependencies(fiberscope_libraries ${target})
endfunction()
add_custom_target(fiberscope_libraries)

# A library that users load. It exports what `exports` lists and nothing else.
function(fiberscope_shared_library target output exports)
  add_library(${target} SHARED ${ARGN})
  fiberscope_publish(${target} ${output})
  # A path that is rewritten at install time is padded with colons, which name the current folder.
  set_target_properties(${target} PROPERTIES
    SOVERSION 1 CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports}
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  fiberscope_sanitize(${target})
  # now: lazy binding would call the loader from a handler, on a stack that may be small.
  # nodelete: the signal handler and thread-exit destructors outlive any dlclose.
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${exports},-z,now,-z,nodelete,-Bsymbolic-functions,--as-needed")
endfunction()

# A host may then bring any version of the C++ library, or none. Sanitizers need the shared one.
function(fiberscope_hide_cxx_library target)
  if(NOT FIBERSCOPE_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ "LINKER:--exclude-libs,libstdc++.a")
  endif()
endfunction()

# Whoever links fiberscope::NAME gets it before other libraries, and even if it calls nothing there.
function(fiberscope_link_first name)
  target_link_options(fiberscope_${name} INTERFACE
    "LINKER:--push-state,--no-as-needed,$<TARGET_LINKER_FILE:fiberscope::${name}>,--pop-state")
endfunction()
