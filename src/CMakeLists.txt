find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# Sources are found by pattern, so that a new operator or pass needs no entry here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/backends/cpu/kernels/")
if(NOT WHIMBREL_VISION)
  list(FILTER sources EXCLUDE REGEX "/ops/vision/")
endif()

# Tests link this, to reach what the shared library hides.
add_library(whimbrel_static STATIC ${sources})
target_include_directories(whimbrel_static
  PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(whimbrel_static SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(whimbrel_static PUBLIC fmt::fmt Threads::Threads)

if(WHIMBREL_VISION)
  find_package(JPEG REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(pictures REQUIRED IMPORTED_TARGET spng libexif)
  target_link_libraries(whimbrel_static PRIVATE JPEG::JPEG PkgConfig::pictures)
  target_compile_definitions(whimbrel_static PUBLIC WHIMBREL_VISION)
endif()

add_subdirectory(backends/cpu/kernels)
include(${PROJECT_SOURCE_DIR}/cmake/operator_table.cmake)

add_library(whimbrel SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
target_link_libraries(whimbrel PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,whimbrel_static>)
target_include_directories(whimbrel PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(whimbrel PUBLIC cxx_std_20)
set_target_properties(whimbrel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_library(whimbrel::whimbrel ALIAS whimbrel)
