# Names the source files that hold the code for one processor. The compiler is asked, because flags
# such as -m32 and --target change the answer and CMAKE_SYSTEM_PROCESSOR does not follow them.
include(CheckCXXSourceCompiles)

function(fiberscope_find_processor)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  foreach(name x86_64 aarch64)
    check_cxx_source_compiles("
      #if !__linux__ || !__${name}__ || !__LP64__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
      #error
      #endif" FIBERSCOPE_TARGETS_${name})
    if(FIBERSCOPE_TARGETS_${name})
      set(FIBERSCOPE_PROCESSOR ${name} PARENT_SCOPE)
      return()
    endif()
    unset(FIBERSCOPE_TARGETS_${name} CACHE)
  endforeach()
  message(FATAL_ERROR "fiberscope runs on Linux for x86-64 and little-endian AArch64, with 64-bit "
    "pointers. ${CMAKE_CXX_COMPILER} ${CMAKE_CXX_FLAGS} builds for something else.")
endfunction()

fiberscope_find_processor()
