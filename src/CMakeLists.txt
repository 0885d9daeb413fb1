# Sources are found by pattern, so that a new operator or pass needs no entry here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^backends/cpu/kernels/")
foreach(part ${parts_left_out})
  list(FILTER sources EXCLUDE REGEX "(^|/)${part}/")
endforeach()

# What runs once for a model is compiled for size. These parts have code that every run goes through.
set(every_run core/ backends/cpu/workloads/ "ops/(audio|text|vision)/" "ops/math/(cumulative|reduce)"
  "ops/indexing/(non_zero|scatter|unique)" ops/shape/gather
  "ops/spatial/(detection|non_max|pool_indices|resampling)"
  "runtime/(bound_plan|context|control_flow|executor|frame|interface|plan_cache)"
  "tools/(covariance|rounding|statistics|weights)")
list(JOIN every_run | every_run)
set(run_once ${sources})
list(FILTER run_once EXCLUDE REGEX "^(${every_run})")
set_source_files_properties(${run_once} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release,>:-Os>")
# Its packing is plain loops, and a tenth of the time that an 8-bit mobile network takes to load.
set_source_files_properties(backends/cpu/workloads/integer_depthwise.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release,>:-O3>")

set(public_libraries fmt::fmt Threads::Threads)
set(private_libraries nlohmann_json::nlohmann_json ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})
set(system_headers ${PROTOZERO_INCLUDE_DIR})
if(WHIMBREL_VISION)
  list(APPEND system_headers ${STB_INCLUDE_DIR})
  list(APPEND private_libraries JPEG::JPEG PkgConfig::pictures)
endif()
if(WHIMBREL_AUDIO)
  list(APPEND private_libraries PkgConfig::sound)
endif()
if(WHIMBREL_TEXT)
  list(APPEND private_libraries PkgConfig::unicode)
endif()
if(WHIMBREL_OPENCL)
  list(APPEND public_libraries OpenCL::Headers)
  include(${PROJECT_SOURCE_DIR}/cmake/opencl_kernels.cmake)
endif()

# All the code. Tests link it directly, to reach what `whimbrel` hides.
add_library(whimbrel_static STATIC ${sources})
set_target_properties(whimbrel_static PROPERTIES OUTPUT_NAME whimbrel)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # It would hide the public functions too: their definitions do not get the visibility of the
  # namespace that declares them.
  set_target_properties(whimbrel_static PROPERTIES CXX_VISIBILITY_PRESET default)
endif()
target_include_directories(whimbrel_static
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${CMAKE_CURRENT_SOURCE_DIR}>"
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(whimbrel_static SYSTEM PRIVATE ${system_headers})
target_link_libraries(whimbrel_static
  PUBLIC "$<BUILD_INTERFACE:${public_libraries}>"
  PRIVATE "$<BUILD_INTERFACE:${private_libraries}>")
target_compile_definitions(whimbrel_static PUBLIC ${part_definitions})
target_compile_options(whimbrel_static PRIVATE -fno-semantic-interposition)

add_subdirectory(backends/cpu/kernels)
include(${PROJECT_SOURCE_DIR}/cmake/operator_table.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/schemas.cmake)

if(BUILD_SHARED_LIBS)
  add_library(whimbrel SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  target_link_libraries(whimbrel PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,whimbrel_static>)
  # Its own calls to what it exports then go straight there, and not through a table.
  target_link_options(whimbrel PRIVATE LINKER:-Bsymbolic-functions LINKER:--gc-sections
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hidden.map)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Optimising across files saves an eighth of the size. Objects hold machine code too, with which
    # the tests link at once.
    set(is_release $<CONFIG:Release,>)
    target_compile_options(whimbrel_static PRIVATE "$<${is_release}:-flto;-ffat-lto-objects>")
    target_link_options(whimbrel_static INTERFACE
      "$<$<NOT:$<AND:$<BOOL:${WHIMBREL_LTO}>,$<STREQUAL:$<TARGET_PROPERTY:NAME>,whimbrel>>>:-fno-lto>")
    target_link_options(whimbrel PRIVATE $<$<BOOL:${WHIMBREL_LTO}>:-flto=auto>)
  endif()
  if(NOT CMAKE_CROSSCOMPILING)
    # Saves a third of a megabyte. Some linkers take the flag, but write what glibc refuses.
    include(CheckCXXSourceRuns)
    set(CMAKE_REQUIRED_LINK_OPTIONS -pie LINKER:-z,pack-relative-relocs LINKER:--fatal-warnings)
    set(CMAKE_REQUIRED_QUIET ON)
    check_cxx_source_runs("int main() {}" WHIMBREL_PACKS_RELOCATIONS)
    target_link_options(whimbrel PRIVATE
      "$<$<BOOL:${WHIMBREL_PACKS_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>")
  endif()
  set_target_properties(whimbrel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
else()
  add_library(whimbrel INTERFACE)
  target_link_libraries(whimbrel INTERFACE $<LINK_ONLY:whimbrel_static>)
endif()
target_include_directories(whimbrel INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(whimbrel INTERFACE cxx_std_20)
target_compile_definitions(whimbrel INTERFACE ${part_definitions})
add_library(whimbrel::whimbrel ALIAS whimbrel)
