file(GLOB kernel_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB integer_sources CONFIGURE_DEPENDS integer/*.cpp)
if(NOT WHIMBREL_VISION)
  list(FILTER kernel_sources EXCLUDE REGEX "/picture_[a-z]+\\.cpp$")
  set_source_files_properties(table.cpp PROPERTIES COMPILE_DEFINITIONS WHIMBREL_NO_PICTURES)
endif()

# Compiles every kernel for one instruction set, into a namespace of that name. A set with a suffix
# only adds a dot product of bytes, and so has only the integer kernels.
function(add_kernels isa highway_targets)
  add_library(kernels_${isa} OBJECT ${integer_sources})
  if(NOT isa MATCHES "_")
    target_sources(kernels_${isa} PRIVATE ${kernel_sources})
  endif()
  target_include_directories(kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(kernels_${isa} SYSTEM PRIVATE
    $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(kernels_${isa} PRIVATE
    WHIMBREL_ISA=${isa} WHIMBREL_HIGHWAY_TARGETS=${highway_targets})
  # Optimised in every build type: a function that is not inlined could leak between the sets.
  target_compile_options(kernels_${isa} PRIVATE -O3 -fno-math-errno -fno-exceptions ${ARGN})
  target_sources(whimbrel_static PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

# GCC would spell out the remainder of each loop that it vectorises, and so double the file's size.
set_source_files_properties(whole_numbers.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:--param=max-completely-peel-times=1>")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND WHIMBREL_SANITIZE)
  # Each set takes minutes to compile with the checks.
  add_kernels(avx2 HWY_AVX2 -march=x86-64-v3)
  target_compile_definitions(whimbrel_static PRIVATE WHIMBREL_ONLY_AVX2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(sse4 HWY_SSE4 -march=x86-64-v2)
  add_kernels(avx2 HWY_AVX2 -march=x86-64-v3)
  add_kernels(avx512 HWY_AVX3 -march=x86-64-v4 -mprfchw)
  add_kernels(avx2_vnni HWY_AVX2 -march=x86-64-v3 -mavxvnni)
  add_kernels(avx512_vnni HWY_AVX3 -march=x86-64-v4 -mprfchw -mavx512vnni)
  # Without these GCC leaves independent chains of instructions one after another.
  set_source_files_properties(elementwise.cpp reductions.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass makes the product's tile spill.
  set(unscheduled $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_kernels(neon HWY_STATIC_TARGET -march=armv8-a ${unscheduled})
  add_kernels(neon_dot HWY_STATIC_TARGET -march=armv8.2-a+dotprod ${unscheduled})
else()
  message(FATAL_ERROR "Whimbrel needs x86-64 or AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
