# Each option asks only for what it needs.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

if(FIBERSCOPE_COMMAND)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
  pkg_check_modules(UNPACKERS REQUIRED IMPORTED_TARGET liblzma libzstd)
  # Only its header: the command loads the library when there is a server to ask.
  find_path(DEBUGINFOD_INCLUDE_DIR elfutils/debuginfod.h REQUIRED)
  find_path(LIBIBERTY_INCLUDE_DIR libiberty/demangle.h REQUIRED)
  find_library(LIBIBERTY_LIBRARY NAMES iberty_pic iberty REQUIRED)
  pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
  pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
  find_package(fmt REQUIRED)
  find_package(ZLIB REQUIRED)
  find_package(CLI11 REQUIRED)
  find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)
endif()

if(FIBERSCOPE_EXAMPLES OR FIBERSCOPE_TESTS OR FIBERSCOPE_BENCH)
  find_package(PkgConfig REQUIRED)
  if(POLICY CMP0167)
    cmake_policy(SET CMP0167 NEW)  # Boost's own package files, not CMake's retired FindBoost.
  endif()
  find_package(Boost 1.74 REQUIRED COMPONENTS context coroutine fiber)
  pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
endif()
