# What is installed beside the targets: headers, and the files that build systems find us by. None
# holds an absolute path, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fiberscope)

set(headers ${FIBERSCOPE_HEADERS})
if(TARGET fiberscope_report)
  list(APPEND headers analysis/include)
endif()
foreach(folder IN LISTS headers)
  install(DIRECTORY ${folder}/fiberscope TYPE INCLUDE)
endforeach()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/fiberscope RENAME copyright)

if(FIBERSCOPE_DISABLE)
  set(pc_definitions -DFIBERSCOPE_DISABLE)
else()
  set(pc_libraries "-L\${libdir} -lfiberscope")
  install(EXPORT fiberscope NAMESPACE fiberscope:: FILE fiberscope-targets.cmake
    DESTINATION ${package_dir})
endif()

configure_package_config_file(cmake/fiberscope-config.cmake.in fiberscope-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(fiberscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/disabled.cmake ${PROJECT_BINARY_DIR}/fiberscope-config.cmake
  ${PROJECT_BINARY_DIR}/fiberscope-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/fiberscope.pc.in fiberscope.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fiberscope.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
