add_executable(whimbrel_limits EXCLUDE_FROM_ALL limits.cpp)
target_compile_options(whimbrel_limits PRIVATE -O3 -march=native -ffp-contract=fast)

add_executable(whimbrel_overhead EXCLUDE_FROM_ALL overhead.cpp)
target_link_libraries(whimbrel_overhead PRIVATE whimbrel)

add_library(whimbrel_bindings MODULE EXCLUDE_FROM_ALL bindings.cpp)
target_link_libraries(whimbrel_bindings PRIVATE whimbrel)
