# Programs that the tests profile.
function(fiberscope_program name source)
  add_executable(${name} ${source})
  fiberscope_workload(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_library(boost_fiber_objects OBJECT boost_fiber.cpp)
fiberscope_workload(boost_fiber_objects)
set(boost_fiber $<TARGET_OBJECTS:boost_fiber_objects>)
find_library(BOOST_FIBER_ARCHIVE libboost_fiber.a REQUIRED)
find_library(BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)
set(static_boost ${BOOST_FIBER_ARCHIVE} ${BOOST_CONTEXT_ARCHIVE})
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid)

fiberscope_program(boost-fiber ${boost_fiber} test_work Boost::fiber)
fiberscope_program(boost-fiber-static ${boost_fiber} test_work ${static_boost})
fiberscope_program(boost-fiber-wrapped ${boost_fiber}
  test_work fiberscope::static_boost ${static_boost})
fiberscope_program(boost-coroutines boost_coroutines.cpp test_work Boost::coroutine)
fiberscope_program(simulation simulation.cpp test_work PkgConfig::SIMGRID)
fiberscope_program(ucontext-session ucontext_session.c fiberscope::preload)
fiberscope_program(fully-static nothing.c -static -fno-sanitize=all)
