# Writes operator_table.h, which lists every WHIMBREL_OPERATOR line of the public headers.

file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/include/whimbrel/ops/*.h)
foreach(part ${parts_left_out})
  list(FILTER headers EXCLUDE REGEX "/${part}[a-z_]*\\.h$")
endforeach()

set(includes "")
set(entries "")
foreach(header ${headers})
  set(path ${PROJECT_SOURCE_DIR}/include/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  string(APPEND includes "#include \"${header}\"\n")
  file(READ ${path} text)
  set(scope "")
  if(text MATCHES "\nnamespace ([a-z]+) {")
    set(scope "${CMAKE_MATCH_1}::")
  endif()
  string(REGEX MATCHALL "WHIMBREL_OPERATOR\\([A-Za-z0-9]+" names "${text}")
  list(TRANSFORM names REPLACE ".*\\((.*)" "${scope}\\1")
  list(APPEND entries ${names})
endforeach()
list(JOIN entries ", " entries)

file(CONFIGURE OUTPUT operator_table.h
  CONTENT "#pragma once\n${includes}#define WHIMBREL_ALL_OPERATORS ${entries}\n")
