# A user's project and the tests' Boost programs, for scripts/test-toolchains. BOOST is the prefix
# of an unpacked Boost 1.81.
cmake_minimum_required(VERSION 3.22)
project(toolchains C CXX)

add_subdirectory(../install user)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/_deps/fiberscope-build/bin)
include_directories(.. SYSTEM ${BOOST}/include)
add_compile_options(-O2 -g1 -fomit-frame-pointer)
# Unlike a RUNPATH, an RPATH also finds the Boost libraries that these need.
add_link_options("LINKER:--disable-new-dtags")
foreach(name coroutine fiber context)
  list(APPEND shared ${BOOST}/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libboost_${name}.so.1.81.0)
  list(APPEND static ${BOOST}/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libboost_${name}.a)
endforeach()

add_library(work STATIC ../workloads/work.cpp)
add_library(fiber_program OBJECT ../programs/boost_fiber.cpp)
function(program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE work ${ARGN})
endfunction()

program(boost-fiber $<TARGET_OBJECTS:fiber_program> ${shared})
program(boost-fiber-wrapped $<TARGET_OBJECTS:fiber_program> fiberscope::static_boost ${static})
program(boost-coroutines ../programs/boost_coroutines.cpp ${shared})
program(boost-profiled ../programs/boost_profiled.cpp fiberscope::fiberscope ${shared})
program(ucontext-session ../programs/ucontext_session.c fiberscope::preload)
program(example-round-robin ../../examples/round_robin/main.c fiberscope::fiberscope)
target_compile_options(example-round-robin PRIVATE -fno-optimize-sibling-calls)

# Kinds and waits are told by the names and the memory of Boost's types, which differ by version.
foreach(subject locks requests asio_server)
  add_library(${subject} OBJECT ../kinds/${subject}.cpp)
  target_compile_options(${subject} PRIVATE -g)
endforeach()
program(kinds-requests-no-lines $<TARGET_OBJECTS:requests> ${shared} -Wl,--strip-debug)
program(kinds-locks-debug ../kinds/locks.cpp ${shared})
target_compile_options(kinds-locks-debug PRIVATE -g -O0)
program(kinds-asio $<TARGET_OBJECTS:asio_server> ${shared})
foreach(subject locks requests)
  program(kinds-${subject} $<TARGET_OBJECTS:${subject}> ${shared})
  program(kinds-${subject}-static $<TARGET_OBJECTS:${subject}> ${static})
endforeach()
