# Installs the library and the command line, with the files that find_package and pkg-config read.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/whimbrel)
list(JOIN linked_modules " " linked_modules)
if(BUILD_SHARED_LIBS)
  set(libraries whimbrel)
  set_target_properties(whimbrel PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set(static_modules "")
  set(static_flags "")
else()
  set(libraries whimbrel whimbrel_static)
  set(static_modules ${linked_modules})
  # A program in C does not link C++'s library by itself.
  set(static_flags -lstdc++ -lm -pthread)
  target_link_libraries(whimbrel INTERFACE
    "$<INSTALL_INTERFACE:$<LINK_ONLY:PkgConfig::whimbrel_dependencies>;${static_flags}>")
  list(JOIN static_flags " " static_flags)
endif()

install(TARGETS ${libraries} EXPORT whimbrel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/whimbrel TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(WHIMBREL_CLI)
  file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(whimbrel_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
  install(TARGETS whimbrel_cli)
endif()

install(EXPORT whimbrel NAMESPACE whimbrel:: FILE whimbrel-targets.cmake
  DESTINATION ${package_folder})
configure_file(cmake/whimbrel-config.cmake.in whimbrel-config.cmake @ONLY)
write_basic_package_version_file(whimbrel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/whimbrel-config.cmake
  ${PROJECT_BINARY_DIR}/whimbrel-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative, so that the installation may be moved, or given another --prefix.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM part_definitions PREPEND -D OUTPUT_VARIABLE part_flags)
list(JOIN part_flags " " part_flags)
configure_file(cmake/whimbrel.pc.in whimbrel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/whimbrel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
