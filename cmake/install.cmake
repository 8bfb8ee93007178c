include(CMakePackageConfigHelpers)

set(libraries fiberscope fiberscope_preload fiberscope_static_boost)
set(header_folders scheduler_hooks profile_api)
if(FIBERSCOPE_COMMAND)
  install(TARGETS fiberscope_command)
  list(APPEND libraries fiberscope_report)
  list(APPEND header_folders analysis)
endif()

install(TARGETS ${libraries} EXPORT fiberscope INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder IN LISTS header_folders)
  install(DIRECTORY ${folder}/include/fiberscope TYPE INCLUDE)
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fiberscope)
install(EXPORT fiberscope NAMESPACE fiberscope:: FILE fiberscope-config.cmake
  DESTINATION ${package_dir})
write_basic_package_version_file(fiberscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fiberscope-config-version.cmake DESTINATION ${package_dir})
