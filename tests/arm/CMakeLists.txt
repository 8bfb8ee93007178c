# The libraries and the core tests alone, for a cross compiler. See scripts/test-arm.
cmake_minimum_required(VERSION 3.22)
project(fiberscope_arm LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(FIBERSCOPE_COMMAND OFF CACHE BOOL "")
set(FIBERSCOPE_WERROR ON CACHE BOOL "")
add_compile_options(-O2 -mbranch-protection=standard)
add_subdirectory(../.. fiberscope EXCLUDE_FROM_ALL)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers -Werror)
include_directories(..)
# Their CMake packages expect headers beside them, but those of the build machine serve.
foreach(name boost_context gmock gtest gtest_main)
  find_library(${name}_library ${name} REQUIRED)
endforeach()

add_library(test_cases OBJECT aarch64_test.cpp ../stackwalk/made_up_test.cpp
  ../stackwalk/oracle_test.cpp ../units/layout_test.cpp)
# GoogleTest's headers are most of the time that these take to compile.
set_target_properties(test_cases PROPERTIES UNITY_BUILD ON)
target_compile_options(test_cases PRIVATE -O0 -DFIBERSCOPE_EMULATED)
target_link_libraries(test_cases PUBLIC fiberscope_stackwalk fiberscope_scheduler_hooks
  ${boost_context_library} ${gmock_library} ${gtest_main_library} ${gtest_library})

add_library(work_signed OBJECT ../workloads/work.cpp)
add_library(work_plain OBJECT ../workloads/work.cpp)
target_compile_options(work_plain PRIVATE -mbranch-protection=none -fomit-frame-pointer)
add_library(strand_objects OBJECT strands.cpp ../workloads/fiber.cpp ../workloads/strand.cpp)
# With large pages the emulator fails to preload a second library, so that one is linked.
target_link_libraries(strand_objects PUBLIC fiberscope::alloc fiberscope::fiberscope
  ${boost_context_library})

foreach(kind signed plain)
  add_executable(test-${kind})
  target_link_libraries(test-${kind} PRIVATE test_cases work_${kind})
  add_executable(strands-${kind})
  target_link_libraries(strands-${kind} PRIVATE strand_objects work_${kind})
  add_dependencies(strands-${kind} fiberscope_preload)
endforeach()

enable_language(ASM)
add_library(own_routines STATIC ../switches/routines_aarch64.S)
foreach(program scheduler copied_frames)
  add_executable(${program} ../switches/${program}.c)
  target_link_libraries(${program} PRIVATE own_routines)
endforeach()

add_executable(churn ../outside/churn.c)
target_link_libraries(churn PRIVATE own_routines)

add_library(old_boost SHARED old_boost.c)
target_compile_definitions(old_boost PRIVATE LIBRARY)
add_executable(old-boost-user old_boost.c)
target_link_libraries(old-boost-user PRIVATE old_boost)
