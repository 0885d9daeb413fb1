file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(whimbrel_cli ${sources})
target_include_directories(whimbrel_cli SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(whimbrel_cli PRIVATE
  whimbrel CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# The work is the library's; optimising the parsers further only slows the build.
target_compile_options(whimbrel_cli PRIVATE -O1)
set_target_properties(whimbrel_cli PROPERTIES OUTPUT_NAME whimbrel)
