find_package(GTest REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC whimbrel_static GTest::gmock GTest::gtest_main)

# Each folder of *_test.cpp files is one program, such as ops_test.
set(folders core ops passes runtime kernels)
if(WHIMBREL_OPENCL)
  list(APPEND folders opencl)
endif()
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE test_support)
  # Optimising tests takes longer than it saves.
  target_compile_options(${folder}_test PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
endforeach()
set_source_files_properties(runtime/faults_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WHIMBREL_ROOT="${PROJECT_SOURCE_DIR}")

add_subdirectory(fuzz)
