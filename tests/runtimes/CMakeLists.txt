# The C and C++ workloads of scripts/test-runtimes. They know nothing of fiberscope, so that script
# configures this folder by itself. The tests configure it too, for scripts/tidy to read.
cmake_minimum_required(VERSION 3.22)
project(runtimes LANGUAGES C CXX)

set(CONDA_BOOST "" CACHE PATH "An environment with conda-forge's libboost-devel")
set(CONDA_FOLLY "" CACHE PATH "An environment with conda-forge's folly")
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O2 -fomit-frame-pointer)

# runtime_workload(ROW SOURCE [LIBRARY...]) makes the program runtime-ROW.
function(runtime_workload row source)
  add_executable(runtime-${row} ${source})
  target_link_libraries(runtime-${row} PRIVATE ${ARGN})
endfunction()

# The same, with the headers and libraries of an environment.
function(conda_workload row environment)
  if(environment)
    runtime_workload(${row} ${ARGN})
    target_include_directories(runtime-${row} SYSTEM PRIVATE ${environment}/include)
    target_link_directories(runtime-${row} PRIVATE ${environment}/lib)
  endif()
endfunction()

add_library(runtime_boost_fiber OBJECT workloads/boost_fiber.cpp)
set(boost_fiber $<TARGET_OBJECTS:runtime_boost_fiber>)
runtime_workload(boost-shared ${boost_fiber} boost_fiber boost_context)
runtime_workload(boost-static ${boost_fiber} -l:libboost_fiber.a -l:libboost_context.a)
add_custom_command(TARGET runtime-boost-static POST_BUILD
  COMMAND ${CMAKE_STRIP} -o runtime-boost-stripped runtime-boost-static
  WORKING_DIRECTORY $<TARGET_FILE_DIR:runtime-boost-static>)

runtime_workload(asio workloads/asio_spawn.cpp boost_coroutine boost_context)
target_compile_options(runtime-asio PRIVATE -UNDEBUG)
runtime_workload(asio-ndebug workloads/asio_spawn.cpp boost_coroutine boost_context)
target_compile_definitions(runtime-asio-ndebug PRIVATE NDEBUG)
# The file is linted once.
set_target_properties(runtime-asio-ndebug PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

runtime_workload(state-threads workloads/state_threads.c st)

runtime_workload(systemc workloads/systemc.cpp systemc)
# The library works only with the standard that it was built for.
set_target_properties(runtime-systemc PROPERTIES CXX_STANDARD 17)

conda_workload(boost-current "${CONDA_BOOST}" workloads/boost_fiber.cpp boost_fiber boost_context)
conda_workload(folly "${CONDA_FOLLY}" workloads/folly_fibers.cpp folly glog fmt boost_context)
if(CONDA_FOLLY)
  target_compile_definitions(runtime-folly PRIVATE GLOG_USE_GLOG_EXPORT)
endif()
