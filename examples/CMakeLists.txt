add_library(green STATIC green/io.cpp green/scheduler.cpp)
target_include_directories(green PUBLIC .)
target_link_libraries(green PUBLIC fiberscope::fiberscope Boost::context PkgConfig::LIBUV)

add_executable(example-server server/client.cpp server/faults.cpp
  server/main.cpp server/server.cpp)
target_link_libraries(example-server PRIVATE green)

add_executable(example-round-robin round_robin/main.c)
target_link_libraries(example-round-robin PRIVATE fiberscope::fiberscope)
# A function that ends in a tail call would leave no frame to see.
target_compile_options(example-round-robin PRIVATE -fno-optimize-sibling-calls)

pkg_check_modules(LUAJIT IMPORTED_TARGET luajit)
if(LUAJIT_FOUND)
  add_executable(example-lua lua/main.cpp lua/profiling.cpp)
  target_link_libraries(example-lua PRIVATE fiberscope::fiberscope PkgConfig::LUAJIT)
endif()
