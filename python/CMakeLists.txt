execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(whimbrel_python NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(whimbrel_python PRIVATE whimbrel Python::NumPy)

# The build folder holds a whole package, so that it can be imported without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/whimbrel)
set_target_properties(whimbrel_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS whimbrel/*.py* whimbrel/py.typed)
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/whimbrel ${package}/whimbrel SYMBOLIC)

if(SKBUILD)
  set_target_properties(whimbrel_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS whimbrel whimbrel_python whimbrel_cli DESTINATION whimbrel)
endif()
