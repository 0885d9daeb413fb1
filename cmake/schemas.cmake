# Generates <FORMAT/NAME_generated.h> from each src/formats/FORMAT/NAME.fbs.

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/formats formats/*/*.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/schemas)
foreach(schema ${schemas})
  cmake_path(GET schema PARENT_PATH format)
  string(REPLACE .fbs _generated.h header ${generated}/${schema})
  add_custom_command(OUTPUT ${header}
    COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/${format} formats/${schema}
    DEPENDS formats/${schema}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  target_sources(whimbrel_static PRIVATE ${header})
endforeach()

target_include_directories(whimbrel_static SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE_DIR})
