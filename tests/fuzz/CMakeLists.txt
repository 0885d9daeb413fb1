# Every build describes these, for clang-tidy, but only the sanitized one can link them.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(whimbrel_fuzz EXCLUDE_FROM_ALL ${sources})
target_include_directories(whimbrel_fuzz PRIVATE ..)
target_include_directories(whimbrel_fuzz SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/schemas)
target_compile_definitions(whimbrel_fuzz PRIVATE
  WHIMBREL_FORMATS="${PROJECT_SOURCE_DIR}/src/formats/")
# What takes files apart is not on trial, and is several times as fast without the checks.
target_compile_options(whimbrel_fuzz PRIVATE -fno-sanitize=all)
target_link_libraries(whimbrel_fuzz PRIVATE whimbrel_static flatbuffers)
target_link_options(whimbrel_fuzz PRIVATE -fsanitize=fuzzer)
